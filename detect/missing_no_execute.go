package detect

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"taintobserver/timeline"
)

// This file holds the missing taint of a lost node: it is unreachable, and nothing evicts its pods. The node controller
// holds NoExecute back on purpose when most of a zone is down, and adds it to one node of a zone at a time.

var (
	unreachableID = timeline.TaintID{Key: timeline.UnreachableKey, Effect: timeline.NoSchedule}
	// evictingIDs are the taints with which pods leave a node that is down.
	evictingIDs = []timeline.TaintID{{Key: timeline.UnreachableKey, Effect: timeline.NoExecute},
		{Key: timeline.NotReadyKey, Effect: timeline.NoExecute}, {Key: corev1.TaintNodeOutOfService, Effect: timeline.NoExecute}}
)

func (j *judge) findUnevicted() {
	// Without labels the zone is not known.
	if len(j.edits[unreachableID]) == 0 || labelsOf(j.Last()) == nil {
		return
	}
	for _, lost := range j.stays(unreachableID) {
		o := orphan{judge: j, stay: lost}
		for _, bare := range o.spansWhere(lost.on.step, func(s *timeline.Step) (idle, anew bool) {
			return !slices.ContainsFunc(evictingIDs, s.After.Has) && cmp.Or(s.Details.Condition("Ready"), "Unknown") == "Unknown", false
		}) {
			due := bare.from.Add(j.limits.Grace)
			if !bare.covers(due) || !o.stuckUntil(due) {
				continue
			}
			heldBack := askPeers(j, topic{kind: zoneState, name: zoneOf(j.historyIndex)}, j.digestZone)
			if wait, waits := heldBack.around(due); waits {
				due = wait.to
			}
			if due.Before(forever) && bare.covers(due) && o.stuckUntil(due) && !j.explainsMissing(evictingIDs[0], bare.from, due) {
				o.reportUnevicted(bare, due)
			}
		}
	}
}

// explainsMissing reports whether another finding already says why the taint is not there.
func (j *judge) explainsMissing(id timeline.TaintID, from, to time.Time) bool {
	return slices.ContainsFunc(j.findings, func(f *Finding) bool {
		return f.Kind != MissingTaint && f.Confidence != Low && f.Taint.ID() == id && !f.Time.After(to) && (f.ResolvedAt == nil || f.ResolvedAt.After(from))
	})
}

func (o orphan) reportUnevicted(bare idleSpan, due time.Time) {
	id := evictingIDs[0]
	f := o.report(MissingTaint, timeline.Taint{Key: id.Key, Effect: id.Effect}, bare.step.Fact, "")
	f.Confidence, f.Time = Medium, bare.from
	f.Summary = fmt.Sprintf("The node was unreachable for %s without %s, so its pods do not move.", between(bare.from, due), id)
	f.Why = "Most of its zone is up, and the node controller is not busy with other nodes there."
	f.Fix = "Read the log of kube-controller-manager, and check its --node-eviction-rate. If the machine is off for sure, the taint " +
		corev1.TaintNodeOutOfService + " moves its pods."
	f.citeMove(o.on)
	if last := o.setter(id, o.moveAt(bare.from)+1); last.attributed() && last.Time.After(o.on.Time.Add(-o.limits.Grace)) && !last.writer.IsNodeController() {
		f.Culprit = last.party()
		f.explain(last.who() + " removed that taint, and the node controller did not add it again.")
		f.citeMove(last)
	}
	if !bare.to.IsZero() {
		f.resolveAt(bare.to)
	} else {
		o.resolve(f, o.off)
	}
	if o.unseenBetween(bare.from, due) {
		f.doubt(missingWrites)
	}
}

// zoneOf is empty for nodes without a zone, which the node controller treats as one zone too.
func zoneOf(t *historyIndex) string {
	labels := labelsOf(t.Last())
	return cmp.Or(labels[corev1.LabelFailureDomainBetaRegion], labels[corev1.LabelTopologyRegion]) + "/" +
		cmp.Or(labels[corev1.LabelFailureDomainBetaZone], labels[corev1.LabelTopologyZone])
}

type zoneRole uint8

const (
	zoneMember zoneRole = iota
	zoneDown
	zoneEviction
)

// startingTime is how long a node may be not-ready without counting as down.
const startingTime = 30 * time.Second

func (s *contribution) noteZone(t *historyIndex) {
	if len(t.Steps) == 0 {
		return
	}
	zone, life := topic{kind: zoneState, name: zoneOf(t)}, span{t.Created, cmp.Or(t.Deleted, forever)}
	s.note(zone, peerEvent{node: t.Node, span: life, role: zoneMember})
	var down []span
	for _, key := range []string{timeline.UnreachableKey, timeline.NotReadyKey} {
		for _, held := range t.stays(timeline.TaintID{Key: key, Effect: timeline.NoSchedule}) {
			if held.off == nil {
				down = append(down, span{held.on.Time, life.to})
			} else if held.off.Time.Sub(held.on.Time) > startingTime {
				down = append(down, span{held.on.Time, held.off.Time})
			}
		}
		for _, held := range t.stays(timeline.TaintID{Key: key, Effect: timeline.NoExecute}) {
			if held.on.Kind != timeline.StepBaseline && (!held.on.attributed() || held.on.writer.IsNodeController()) {
				s.note(zone, peerEvent{node: t.Node, span: span{held.on.Time, held.on.Time}, role: zoneEviction})
			}
		}
	}
	for _, during := range mergeSpans(down) {
		s.note(zone, peerEvent{node: t.Node, span: during, role: zoneDown})
	}
}

// digestZone returns when the node controller may be holding NoExecute back: in an outage, and for the grace time
// after one or after it last added that taint.
func (j *judge) digestZone(events []peerEvent) spans {
	type shift struct {
		at time.Time
		// surplus counts the nodes that are down less those that are up.
		surplus int
	}
	var shifts []shift
	var heldBack []span
	for _, e := range events {
		switch e.role {
		case zoneMember:
			shifts = append(shifts, shift{e.from, -1}, shift{e.to, 1})
		case zoneDown:
			shifts = append(shifts, shift{e.from, 2}, shift{e.to, -2})
		case zoneEviction:
			heldBack = append(heldBack, span{e.from, e.from.Add(j.limits.Grace)})
		}
	}
	slices.SortFunc(shifts, func(a, b shift) int { return a.at.Compare(b.at) })
	surplus := 0
	for i := 0; i+1 < len(shifts); i++ {
		if surplus += shifts[i].surplus; surplus > 0 && shifts[i].at.Before(shifts[i+1].at) {
			heldBack = append(heldBack, span{shifts[i].at, shifts[i+1].at.Add(j.limits.Grace)})
		}
	}
	return mergeSpans(heldBack)
}
