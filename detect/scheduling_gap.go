package detect

import (
	"fmt"
	"slices"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// SchedulingGap is a pod that was bound to a new node just before the node got
// a taint that it should have been born with, and that the pod does not tolerate.
const SchedulingGap Kind = "scheduling-gap"

var schedulingGapRule = Rule{
	Kind: SchedulingGap, Title: "Scheduling gap",
	Help:  "A pod was scheduled on a new node before its startup taint was added.",
	Needs: []Need{NeedsNodeBodies, NeedsBindings},
	find:  findSchedulingGaps,
}

func findSchedulingGaps(j *judge) {
	if len(j.Pods) == 0 || len(j.moves) == 0 || j.moves[0].Kind != timeline.StepCreated {
		return
	}
	carried := map[string]bool{}
	reported := map[*timeline.Fact]bool{}
	for i := range j.moves {
		m := &j.moves[i]
		if m.Time.Sub(j.Created) > j.limits.NewNode {
			break
		}
		for _, c := range m.changes {
			if i == 0 || c.Op != timeline.Added || carried[c.Taint.Key] || !c.Taint.Blocks() {
				continue
			}
			for _, binding := range j.podsBetween(j.Created, m.Time) {
				if binding.Kind == timeline.KindBinding && !reported[binding] && j.belongsAtBirth(c.Taint) {
					reported[binding] = j.reportGap(binding, m, c.Taint)
				}
			}
		}
		for _, c := range m.changes {
			carried[c.Taint.Key] = true
		}
	}
}

var controlPlaneKeys = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

func (j *judge) belongsAtBirth(t timeline.Taint) bool {
	return t.Key == timeline.NotReadyKey || slices.Contains(controlPlaneKeys, t.Key) || j.classOf(t.Key) == classBootstrap || j.lastingBefore().Has(t.ID())
}

func (j *judge) reportGap(binding *timeline.Fact, late *move, taint timeline.Taint) bool {
	tolerations, known := j.context().tolerationsOf(binding)
	if end := j.cluster.endOf(binding); tolerates(tolerations, taint) || end != nil && end.Completed.Before(late.Fact.Received) {
		return false
	}
	pod := podName(binding.Pod)
	f := j.report(SchedulingGap, taint, binding, pod)
	f.Workload, f.Time, f.WindowSeconds = pod, late.Time, late.Time.Sub(j.Created).Seconds()
	f.Summary = fmt.Sprintf("Pod %s was scheduled %s before %s was added to the new node, and does not tolerate it.", pod, between(binding.Completed, late.Time), taint.ID())
	f.Why = fmt.Sprintf("The node was created without the taint, and stood open for %s.", between(j.Created, late.Time))
	f.Fix = "Register the node with the taint (the kubelet's registerWithTaints, or the node pool's startup taints), and restart the pod if it came up broken."
	if taint.Key == timeline.NotReadyKey {
		f.Fix = "Turn on the TaintNodesByCondition admission plugin, which gives a node this taint at creation, and restart the pod if it came up broken."
	}
	f.citeMove(&j.moves[0])
	f.citeFact(binding, "scheduled "+pod)
	f.citeMove(late)
	j.resolve(f, j.stays(taint.ID())[0].off)
	j.agentOf(taint.Key, late.Time).describe(f)

	early := j.limits.EarlyTaint
	if j.continuous(taint.ID(), late) {
		early = j.limits.EarlyCheck
	}
	if late.Time.Sub(j.Created) > early {
		f.doubt("The taint came after the node's first " + phrase.Duration(early) + ", so a continuous check may simply have begun to fail.")
	}
	if j.doubtBetween(&j.moves[0], late) {
		f.doubt(missingWrites)
	}
	if !known {
		f.Summary = fmt.Sprintf("Pod %s was scheduled %s before %s was added to the new node.", pod, between(binding.Completed, late.Time), taint.ID())
		f.doubt("The pod's creation is not in the log, so it may tolerate the taint.")
		f.Confidence = Low
	}
	return true
}
