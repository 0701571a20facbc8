// Package presence finds the stretches of time for which a node had each taint and cordon.
package presence

import (
	"time"

	"taintobserver/timeline"
)

// Stay is one unbroken presence of a taint, or of the cordon.
type Stay struct {
	// Taint has the value that Set gave it.
	Taint timeline.Taint
	// On added the taint or first showed it. Set is On, or the last step that changed the value.
	On, Set *timeline.Step
	// Off is nil if the taint was never removed.
	Off *timeline.Step
}

// Of returns the stays of one life of a node, in the order in which they began.
func Of(h *timeline.History) []Stay {
	var (
		stays          []Stay
		shown, cordons timeline.Taints
		changes        []timeline.Change
	)
	open := map[timeline.TaintID]int{}
	cordon := timeline.Taints{timeline.Cordon()}
	for i := range h.Steps {
		s := &h.Steps[i]
		if changes = changes[:0]; !shown.Equal(s.After) {
			changes, shown = timeline.AppendDiff(changes, shown, s.After), s.After
		}
		next := cordon[:0]
		if s.Cordoned {
			next = cordon
		}
		changes, cordons = timeline.AppendDiff(changes, cordons, next), next
		for _, c := range changes {
			switch id := c.Taint.ID(); {
			case c.Op == timeline.Added:
				open[id], stays = len(stays), append(stays, Stay{Taint: c.Taint, On: s, Set: s})
			case c.Op == timeline.Removed:
				stays[open[id]].Off = s
			case c.Taint.Value != c.Was.Value:
				stays[open[id]].Taint, stays[open[id]].Set = c.Taint, s
			}
		}
	}
	return stays
}

// At reports whether the taint was on at a time.
func (s Stay) At(at time.Time) bool {
	return !s.On.Time.After(at) && (s.Off == nil || s.Off.Time.After(at))
}

// Found reports whether the taint was already on when the log first showed it.
func (s Stay) Found() bool {
	if s.Taint.IsCordon() {
		return s.On.WasCordoned
	}
	return s.On.Before.Has(s.Taint.ID())
}

// Held returns how long the taint stayed, if the log shows both ends.
func (s Stay) Held() (time.Duration, bool) {
	if s.Off == nil || s.Found() {
		return 0, false
	}
	return s.Off.Time.Sub(s.On.Time), true
}
