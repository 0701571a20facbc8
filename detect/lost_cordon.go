package detect

import (
	"fmt"
	"maps"

	"taintobserver/timeline"
)

// findLostCordons finds two lost updates of a cordon. An unguarded write that was about something else
// carried an old spec.unschedulable along. Or a program lifted a cordon that a person had set.
func findLostCordons(j *judge) {
	mirrorEdits := j.mirrorEdits()
	j.onCordons(func(j *judge) {
		for i := 1; i < len(j.moves); i++ {
			m, victim := &j.moves[i], &j.moves[i-1]
			if m.Kind != timeline.StepWritten || m.writer.IsPerson() || victim.writer == m.writer {
				continue
			}
			c := m.changes[0]
			mirror, mirrored := mirrorEdits[m.Fact]
			mirrored = mirrored && mirror.op == c.Op
			l, found := j.carriedCordon(m, victim, mirrored && mirror.lost != nil && mirror.lost.Confidence == High, mirrored)
			if !found && c.Op == timeline.Removed && victim.writer.IsPerson() {
				l, found = loss{Change: c, cause: ForeignUncordon, doubt: "The person may have left it to this program."}, true
			}
			if !found {
				continue
			}
			if f := j.reportLoss(m, l); mirrored {
				j.replace(j.findingID(LostUpdate, mirrorID, m.Fact, ""), f)
			}
		}
	})
}

// mirrorEdit is a write's change of the taint that mirrors a cordon, and the lost update that this was, if any.
type mirrorEdit struct {
	op   timeline.ChangeOp
	lost *Finding
}

func (j *judge) mirrorEdits() map[*timeline.Fact]mirrorEdit {
	if len(j.edits[mirrorID]) == 0 {
		return nil
	}
	edits := map[*timeline.Fact]mirrorEdit{}
	for _, at := range j.edits[mirrorID] {
		if m := &j.moves[at]; m.Kind == timeline.StepWritten {
			c, _ := m.change(mirrorID)
			edits[m.Fact] = mirrorEdit{c.Op, j.losses[removal{at, mirrorID}]}
		}
	}
	return edits
}

// carriedCordon weighs the usual signs. A PUT that also undoes the mirror taint is a copy from before both.
func (j *judge) carriedCordon(m, victim *move, mirrorLost, mirrored bool) (loss, bool) {
	if !carriesCordon(m.Fact.Write.Request) {
		return loss{}, false
	}
	l := loss{Change: m.changes[0], cause: CarriedUncordon}
	put := m.Mechanism == timeline.ByPut
	if put {
		l.cause = UnversionedPut
	}
	if m.index >= 2 {
		l.base = &j.moves[m.index-2]
	}
	read, unused := j.lastRead(m.Fact)
	missed := unused && l.base != nil && readBefore(read, victim) && m.Time.Sub(read.Completed) <= j.limits.EpisodeQuiet
	switch owner := j.owns(m.writer, timeline.CordonKey); {
	case missed && (put || !owner):
		l.read = read
	case owner, put && unused && readAfter(read, victim):
		return l, false
	case mirrorLost, put && mirrored && l.base != nil && read == nil && l.Op == timeline.Removed && j.changesDetails(m):
	case l.Op == timeline.Added && !mirrored:
		return l, false
	case l.Op == timeline.Removed && j.restored(m, m.changes):
	default:
		l.doubt = "The log does not show that the writer missed the cordon, so the change may have been meant."
	}
	return l, true
}

// changesDetails reports whether a write changed a label, which shows that it was about something else.
func (j *judge) changesDetails(m *move) bool {
	before, after := labelsOf(&j.Steps[m.step-1]), labelsOf(m.Step)
	return before != nil && after != nil && !maps.Equal(before, after)
}

func cordonLossSummary(m *move, l loss, victim *move) string {
	did, undid := "uncordoned the node", "cordoned it"
	if l.Op == timeline.Added {
		did, undid = "cordoned the node again", "uncordoned it"
	}
	if !victim.attributed() {
		return m.who() + " " + did
	}
	return fmt.Sprintf("%s %s, %s after %s %s", m.who(), did, between(victim.Time, m.Time), victim.who(), undid)
}
