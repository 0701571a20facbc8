package detect

import (
	"slices"

	"taintobserver/timeline"
)

// indexCordons retells a life as if the cordon were the node's only taint, so that the rules for
// taints serve for it too. It returns nil for a node that was never seen cordoned.
func indexCordons(h *timeline.History) *historyIndex {
	if !slices.ContainsFunc(h.Steps, func(s timeline.Step) bool { return s.Cordoned || s.WasCordoned }) {
		return nil
	}
	list := map[bool]timeline.Taints{true: {timeline.Cordon()}}
	retold := *h
	retold.Steps = make([]timeline.Step, 0, len(h.Steps)+1)
	for i, s := range h.Steps {
		// The cordon jumps between two steps only where the log shows it for the first time.
		if i == 0 && s.Kind != timeline.StepCreated || i > 0 && s.WasCordoned != h.Steps[i-1].Cordoned {
			retold.Steps = append(retold.Steps[:0], timeline.Step{Kind: timeline.StepBaseline, Fact: s.Fact, Time: s.Time, Known: true,
				Before: list[s.WasCordoned], After: list[s.WasCordoned], Details: s.Details})
		}
		s.Before, s.After, s.Sent, s.Known = list[s.WasCordoned], list[s.Cordoned], list[s.Cordoned], true
		if s.Changed() && s.Kind != timeline.StepUnattributed && s.Kind != timeline.StepCreated {
			s.Kind = timeline.StepWritten
			s.Mechanism, s.Guard = cordonMechanism(s.Fact.Write.Request)
		}
		retold.Steps = append(retold.Steps, s)
	}
	return indexHistory(&retold)
}

func cordonMechanism(r *timeline.Request) (timeline.Mechanism, timeline.Guard) {
	if r == nil {
		return timeline.ByUnknown, timeline.GuardUnknown
	}
	mechanism, guard := timeline.ByMergePatch, timeline.GuardNone
	switch {
	case r.Form == timeline.FormObject:
		mechanism = timeline.ByPut
	case r.Form == timeline.FormJSONPatch:
		mechanism = timeline.ByListPatch
	case r.Form == timeline.FormApply && r.Force:
		mechanism = timeline.ByForcedApply
	case r.Form == timeline.FormApply:
		mechanism, guard = timeline.ByApply, timeline.GuardNeedless
	}
	if r.ResourceVersion != 0 {
		guard = timeline.GuardVersion
	}
	return mechanism, guard
}

// onCordons runs part of a rule on the node's cordons in place of its taints.
func (j *judge) onCordons(find func(*judge)) {
	if taints := j.historyIndex; j.cordons != nil {
		j.historyIndex = j.cordons
		find(j)
		j.historyIndex = taints
	}
}

var (
	cordonID = timeline.Cordon().ID()
	mirrorID = timeline.TaintID{Key: timeline.UnschedulableKey, Effect: timeline.NoSchedule}
)

// carriesCordon reports whether an unguarded request holds spec.unschedulable without being about it.
func carriesCordon(r *timeline.Request) bool {
	switch {
	case r == nil || r.ResourceVersion != 0 || r.Form == timeline.FormApply && !r.Force:
		return false
	case r.Form == timeline.FormObject:
		return true
	}
	return r.Unschedulable != nil && !*r.Unschedulable && !r.DeletesUnschedulable && r.SetsOthers
}

// learnCordons takes a nil index.
func (s *contribution) learnCordons(t *historyIndex, config *Config) {
	if t == nil {
		return
	}
	for i := 1; i < len(t.moves); i++ {
		m := &t.moves[i]
		if m.Kind != timeline.StepWritten || m.Unsure {
			continue
		}
		key, c, h := habitKey{m.writer, timeline.CordonKey}, m.changes[0], habit{meant: 1}
		read, unused := t.lastRead(m.Fact)
		switch victim := &t.moves[i-1]; {
		case !carriesCordon(m.Fact.Write.Request), victim.writer == m.writer:
		case unused && readBefore(read, victim), t.restorer(m, c, config.limits.EpisodeQuiet) != nil:
			h = habit{stale: 1}
		case unused && readAfter(read, victim) && m.Mechanism == timeline.ByPut:
		default:
			// A writer that always carries the field clears every cordon that it meets, so these never add up to a habit.
			continue
		}
		s.habits[key] = s.habits[key].plus(h, 1)
	}
	for _, held := range t.stays(cordonID) {
		if held.off.attributed() && t.firstReboot(held) >= 0 {
			s.note(topic{kind: rebootUncordon, writer: held.off.writer}, peerEvent{node: t.Node, span: span{held.on.Time, held.off.Time}})
		}
	}
}
