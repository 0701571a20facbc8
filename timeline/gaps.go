package timeline

import (
	"slices"
	"sort"
	"time"
)

// span is a stretch of log time, both ends included.
type span struct{ from, to time.Time }

// GapIndex holds gaps so that many nodes can search them. It never changes, and a nil one is empty.
type GapIndex struct {
	// spans are disjoint, and in time order.
	spans []span
}

// IndexGaps takes the KindGap facts of a list in any order, and passes over the others.
func IndexGaps(facts []*Fact) *GapIndex {
	var all []span
	for _, f := range facts {
		if f.Kind == KindGap {
			all = append(all, span{f.Received, f.Completed})
		}
	}
	if all == nil {
		return nil
	}
	slices.SortFunc(all, func(a, b span) int { return a.from.Compare(b.from) })
	merged := all[:1]
	for _, s := range all[1:] {
		if last := &merged[len(merged)-1]; s.from.After(last.to) {
			merged = append(merged, s)
		} else if s.to.After(last.to) {
			last.to = s.to
		}
	}
	return &GapIndex{merged}
}

func (g *GapIndex) overlaps(from, to time.Time) bool {
	if g == nil {
		return false
	}
	i := sort.Search(len(g.spans), func(i int) bool { return !g.spans[i].to.Before(from) })
	return i < len(g.spans) && !g.spans[i].from.After(to)
}

// GapBetween reports whether events of this node are known to be missing at any moment from one time to another.
func (h *History) GapBetween(from, to time.Time) bool {
	return h.gaps[0].overlaps(from, to) || h.gaps[1].overlaps(from, to)
}
