package timeline

import (
	"slices"
	"time"
)

// cutReach is how far the estimated time of a cut record may lie from that of another record of its request.
const cutReach = 2 * time.Minute

// DropCutCopies leaves one record of each request of which there is a Cut one: the one that shows most.
// Their times differ, so they do not look like repeats. It takes facts in order of arrival, and changes the list in place.
func DropCutCopies(facts []*Fact) []*Fact {
	if !slices.ContainsFunc(facts, func(f *Fact) bool { return f.Cut }) {
		return facts
	}
	type request struct {
		auditID, node, pod string
		kind               Kind
	}
	latest := map[request]int{}
	for i, f := range facts {
		if f.AuditID == "" {
			continue
		}
		key := request{auditID: f.AuditID, node: f.Node, kind: f.Kind}
		if f.Pod != nil {
			key.pod = f.Pod.Name
		}
		at, seen := latest[key]
		switch other := facts[at]; {
		case !seen, !f.Cut && !other.Cut, f.Received.Sub(other.Completed) > cutReach, other.Received.Sub(f.Completed) > cutReach:
			latest[key] = i
		case cutRank(f) > cutRank(other):
			facts[at], latest[key] = nil, i
		default:
			facts[i] = nil
		}
	}
	return slices.DeleteFunc(facts, func(f *Fact) bool { return f == nil })
}

// cutRank prefers a whole record to a cut one that shows as much.
func cutRank(f *Fact) int {
	if f.Cut {
		return 2 * f.Richness()
	}
	return 2*f.Richness() + 1
}
