package decode

import (
	"slices"

	"taintobserver/timeline"
)

// arrivals finds the pending writes whose completion follows closely, as nearly all do.
// Dropping them here spares the sink half of its node writes.
type arrivals struct {
	// waiting holds positions in the list of facts.
	waiting []int
	dropped bool
}

const maxWaiting = 64

// note looks at the facts from an index on, and sets to nil those that they complete.
func (a *arrivals) note(facts []*timeline.Fact, from int) {
	for i := from; i < len(facts); i++ {
		f := facts[i]
		switch {
		case f.Write.Pending():
			if len(a.waiting) == maxWaiting {
				a.waiting = slices.Delete(a.waiting, 0, 1)
			}
			a.waiting = append(a.waiting, i)
		case f.Write != nil:
			a.waiting = slices.DeleteFunc(a.waiting, func(at int) bool {
				if timeline.CompareRequests(facts[at], f) != 0 {
					return false
				}
				facts[at], a.dropped = nil, true
				return true
			})
		}
	}
}

func (a *arrivals) dropCompleted(facts []*timeline.Fact) []*timeline.Fact {
	if a.dropped {
		facts = slices.DeleteFunc(facts, func(f *timeline.Fact) bool { return f == nil })
	}
	a.waiting, a.dropped = a.waiting[:0], false
	return facts
}
