package detect

import (
	"slices"

	"taintobserver/timeline"
)

// findWebhookDrops blames a mutating webhook for each taint that it was given and did not pass on.
func (j *judge) findWebhookDrops() {
	for i := range j.Steps {
		s := &j.Steps[i]
		if s.Webhook == "" {
			continue
		}
		m := &move{Step: s, step: i, writer: s.Writer(), changes: s.Changes()}
		m.index, _ = slices.BinarySearchFunc(j.moves, i, func(other move, step int) int { return other.step - step })
		stored := s.After
		for later := i + 1; later < len(j.Steps) && j.Steps[later].Fact == s.Fact; later++ {
			stored = j.Steps[later].After
		}
		for _, taint := range s.Sent {
			if !stored.Has(taint.ID()) && !s.After.Has(taint.ID()) && !j.owns(m.writer, taint.Key) && !j.passedOn(i, taint.ID()) {
				j.reportLoss(m, loss{Change: timeline.Change{Op: timeline.Removed, Taint: taint}, cause: WebhookPatch,
					doubt: "The webhook may be meant to enforce this."})
			}
		}
	}
}

// passedOn reports whether the next webhook of the same write was still given the taint.
func (j *judge) passedOn(step int, id timeline.TaintID) bool {
	if step+1 == len(j.Steps) {
		return false
	}
	next := &j.Steps[step+1]
	return next.Fact == j.Steps[step].Fact && next.Webhook != "" && next.Sent.Has(id)
}
