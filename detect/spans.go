package detect

import (
	"slices"
	"sort"
	"time"
)

// span runs from one time up to another.
type span struct{ from, to time.Time }

var forever = time.Unix(1<<40, 0)

func (s span) has(at time.Time) bool { return !at.Before(s.from) && at.Before(s.to) }

// spans are disjoint, and in time order.
type spans []span

func mergeSpans(list []span) spans {
	slices.SortFunc(list, func(a, b span) int { return a.from.Compare(b.from) })
	var merged spans
	for _, s := range list {
		if n := len(merged) - 1; n < 0 || s.from.After(merged[n].to) {
			merged = append(merged, s)
		} else if s.to.After(merged[n].to) {
			merged[n].to = s.to
		}
	}
	return merged
}

// around returns the span that holds a time.
func (s spans) around(at time.Time) (span, bool) {
	if i := sort.Search(len(s), func(i int) bool { return s[i].to.After(at) }); i < len(s) && s[i].has(at) {
		return s[i], true
	}
	return span{}, false
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
