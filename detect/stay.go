package detect

import (
	"slices"
	"time"

	"taintobserver/timeline"
)

// This file says how long a taint is known to have been on.

// endOfStay returns when the taint went, or ceased to matter because the node is being deleted.
func (j *judge) endOfStay(s stay) (end time.Time, ended bool) {
	for _, at := range []time.Time{j.Deleting, j.Deleted} {
		if !at.IsZero() && (!ended || at.Before(end)) {
			end, ended = at, true
		}
	}
	if s.off != nil && (!ended || s.off.Time.Before(end)) {
		return s.off.Time, true
	}
	return end, ended
}

// lasts reports whether the taint is still on at a time.
func (j *judge) lasts(s stay, until time.Time) bool {
	end, ended := j.endOfStay(s)
	return (!ended || !end.Before(until)) && j.reached(until)
}

// unseenBetween reports whether the list may have changed unseen in a stretch of time, with no later sight of it that rules this out.
func (j *judge) unseenBetween(from, to time.Time) bool {
	at := j.stepsUpTo(to)
	for _, later := range j.Steps[at:min(len(j.Steps), at+searchDepth)] {
		if later.Kind == timeline.StepHole || later.Changed() {
			break
		}
		if later.Fact.State != nil {
			return false
		}
	}
	for _, s := range slices.Backward(j.Steps[max(0, at-searchDepth):at]) {
		if s.Kind == timeline.StepHole {
			return true
		}
		if s.Fact.State != nil || s.Changed() || s.Time.Before(from) {
			return s.Fact.State == nil && s.Unsure || j.GapBetween(s.Time, to)
		}
	}
	return j.GapBetween(from, to)
}

// mayHaveGone reports whether the taint's removal may lie in a write of unknown effect before a time.
func (j *judge) mayHaveGone(s stay, by time.Time) bool {
	shows := func(step *timeline.Step) bool {
		return step.Kind != timeline.StepHole && (step.Fact.State != nil || step.Mechanism.SendsWholeList() || step.Guard == timeline.GuardTest)
	}
	at := j.stepsUpTo(by)
	if slices.ContainsFunc(j.Steps[min(at, j.endStep(s)):j.endStep(s)], func(step timeline.Step) bool { return shows(&step) }) {
		return false
	}
	for i := at - 1; i > s.on.step && !shows(&j.Steps[i]); i-- {
		if j.Steps[i].Kind == timeline.StepHole {
			return true
		}
	}
	return false
}

// stuckUntil reports whether the taint is known to be on at a time, as far as the logged writes go.
func (o orphan) stuckUntil(due time.Time) bool {
	return o.lasts(o.stay, due) && !o.mayHaveGone(o.stay, due)
}
