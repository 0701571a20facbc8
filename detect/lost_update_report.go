package detect

import (
	"fmt"
	"slices"
	"time"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

func (j *judge) reportLoss(m *move, l loss) *Finding {
	id := l.Taint.ID()
	f := j.report(LostUpdate, l.Taint, m.Fact, "")
	f.Change = map[timeline.ChangeOp]string{timeline.Removed: Dropped, timeline.Added: Resurrected, timeline.Altered: Altered}[l.Op]
	if j.losses == nil {
		j.losses = map[removal]*Finding{}
	}
	victim, repair := j.setter(id, m.index), j.nextEdit(id, m.index)
	if _, changed := m.change(id); changed {
		j.losses[removal{m.index, id}] = f
	} else {
		// A webhook took out a taint that its caller was adding, so it never reached the node.
		victim, repair = j.caller(m), j.nextEdit(id, m.index-1)
	}
	f.Culprit, f.Victim = m.party(), victim.party()
	undoes := j.undoesClobber(l, victim)
	if undoes {
		// It put the taint right, so there is nothing to repair.
		repair = m
	}
	j.resolve(f, repair)

	f.Race = &Race{Cause: l.cause, Mechanism: m.Mechanism, Guard: m.Guard, Before: m.Before, Sent: m.Sent, After: m.After}
	if l.base != nil {
		f.Race.Base = &Version{AuditID: l.base.Fact.AuditID, ResourceVersion: phrase.Version(l.base.ResourceVersion), Time: l.base.Time, Taints: l.base.After}
		if l.read != nil {
			f.Race.Base.ReadAt = new(l.read.Completed)
		}
	}
	j.citeLoss(f, m, l, victim, repair)
	f.Summary, f.Severity = lossSummary(f, m, l, victim), Info
	if undoes {
		f.Summary += ", which happened to undo that earlier lost update"
	} else {
		f.Harm = j.harm(f, m)
		f.Severity = j.lossSeverity(f, l)
		if f.Change == Dropped && f.Taint.Blocks() && !f.Taint.IsCordon() && !slices.ContainsFunc(m.After, timeline.Taint.Blocks) && !m.Cordoned {
			f.Summary += ", and so left the node open to any pod"
		}
	}
	f.Summary += "."
	f.Why, f.Fix = lossWhy(m, l), lossFix(m, l)
	if l.doubt != "" {
		f.doubt(l.doubt)
	}
	switch {
	case m.Webhook != "":
	case j.doubtful(m, l, victim):
		f.doubt(missingWrites)
	case j.context().known.leaky():
		f.doubt("Many taint changes in this cluster have no logged write, as when an apiserver's log is missing, so such a write may be the real cause.")
	}
	if l.cause == LiteralList {
		f.Confidence = Low
	}
	return f
}

// caller returns the part of a write that came before its webhooks.
func (j *judge) caller(hook *move) *move {
	at := hook.step
	for j.Steps[at].Webhook != "" {
		at--
	}
	s := &j.Steps[at]
	return &move{Step: s, index: -1, step: at, writer: s.Writer(), changes: timeline.Diff(s.Before, s.Sent)}
}

// doubtful reports whether a missing write could be what really made the change. A whole list hides
// the write before it, and the victim would put its change back whoever had undone it.
func (j *judge) doubtful(m *move, l loss, victim *move) bool {
	from := victim
	if from == nil {
		from = m
	}
	if l.cause == ShiftedIndex && l.base != nil {
		from = &j.moves[l.base.index+1]
	} else if from.Kind == timeline.StepCreated || from.Kind == timeline.StepBaseline {
		from = &j.moves[m.index-1]
	}
	for _, f := range []*timeline.Fact{l.read, l.earlier} {
		if f != nil && j.GapBetween(f.Received, m.Fact.Completed) {
			return true
		}
	}
	return m.Unsure || j.doubtBetween(from, m)
}

func (j *judge) citeLoss(f *Finding, m *move, l loss, victim, repair *move) {
	f.Evidence = make([]Evidence, 0, 4)
	if l.base != nil && l.base != victim {
		f.citeStep(l.base.Step, "left the node "+stateOf(l.base, l.Taint))
	}
	if l.cause == ShiftedIndex {
		f.citeMove(&j.moves[l.base.index+1])
	}
	if l.read != nil {
		f.citeFact(l.read, map[timeline.Kind]string{timeline.KindRead: "read the node", timeline.KindList: "listed the nodes"}[l.read.Kind])
	}
	f.citeMove(victim)
	if l.cause == StaleRetry {
		f.citeFact(l.earlier, fmt.Sprintf("sent this list with rv %d: refused with 409", l.earlier.Write.Request.ResourceVersion))
	}
	if len(m.changes) > 0 {
		f.citeMove(m)
	} else {
		f.citeStep(m.Step, phrase.Change(l.Change))
	}
	if repair != nil && repair != m {
		c, _ := repair.change(l.Taint.ID())
		f.citeStep(repair.Step, phrase.Change(c))
	}
}

func stateOf(m *move, about timeline.Taint) string {
	switch {
	case !about.IsCordon():
		return "with " + phrase.Taints(m.After)
	case len(m.After) > 0:
		return "cordoned"
	}
	return "uncordoned"
}

// harm lists the pods that were bound or evicted while the taint was wrong.
func (j *judge) harm(f *Finding, m *move) *Harm {
	until := j.now
	if f.ResolvedAt != nil {
		until = *f.ResolvedAt
	}
	var harm Harm
	switch {
	case f.Change == Dropped && f.Taint.Blocks():
		// The scheduler can act on a write before its response is logged.
		for _, pod := range j.podsBetween(m.Fact.Received, until) {
			if pod.Kind != timeline.KindBinding {
				continue
			}
			if tolerations, _ := j.context().tolerationsOf(pod); !tolerates(tolerations, f.Taint) {
				harm.Bound = j.noteHarm(f, harm.Bound, pod, "scheduled ")
			}
		}
	case f.Change == Resurrected && f.Taint.Effect == timeline.NoExecute:
		for _, pod := range j.podsBetween(until.Add(-LookBack), until) {
			end := pod
			if pod.Kind == timeline.KindBinding {
				end = j.context().endOf(pod)
			}
			if end != nil && end.Evicts() && end.Completed.After(m.Fact.Received) && !end.Received.After(until) {
				harm.Evicted = j.noteHarm(f, harm.Evicted, end, "evicted ")
			}
		}
	}
	if harm.Bound == nil && harm.Evicted == nil {
		return nil
	}
	return &harm
}

// harmCited is how many harmed pods get a line of evidence. Harm lists them all.
const harmCited = 3

func (j *judge) noteHarm(f *Finding, pods []string, fact *timeline.Fact, verb string) []string {
	name := podName(fact.Pod)
	if slices.Contains(pods, name) {
		return pods
	}
	if len(pods) < harmCited {
		f.citeFact(fact, verb+name)
	}
	return append(pods, name)
}

func (j *judge) lossSeverity(f *Finding, l loss) Severity {
	id := l.Taint.ID()
	switch {
	case l.Op == timeline.Altered && l.Taint.Value == l.Was.Value && id.Effect != timeline.NoExecute:
		return Info
	case l.Op == timeline.Altered || !l.Taint.Blocks():
		return Warning
	case j.classOf(id.Key) == classCondition && f.Harm == nil && f.ResolvedAt != nil && f.ResolvedAt.Sub(f.Time) <= j.limits.QuickRepair:
		return Warning
	}
	return Critical
}

// undoesClobber reports whether the write brought back what an earlier lost update had undone.
func (j *judge) undoesClobber(l loss, victim *move) bool {
	if victim == nil {
		return false
	}
	earlier := j.losses[removal{victim.index, l.Taint.ID()}]
	// Undoing one that had itself put things right does harm again.
	return earlier != nil && reverts(l.Change, victim.Before) && (earlier.ResolvedAt == nil || !earlier.ResolvedAt.Equal(victim.Time))
}

func lossSummary(f *Finding, m *move, l loss, victim *move) string {
	if l.Taint.IsCordon() {
		return cordonLossSummary(m, l, victim)
	}
	who, id := m.who(), l.Taint.ID().String()
	if m.Webhook != "" {
		who = "The webhook " + who
	}
	did, undid := "erased "+id, "set it"
	switch {
	case f.Change == Resurrected:
		did, undid = "brought back "+id, "removed it"
	case f.Change == Altered && l.Taint.Value != l.Was.Value:
		did, undid = fmt.Sprintf("turned the value of %s back from %q to %q", id, l.Was.Value, l.Taint.Value), "changed it"
	case f.Change == Altered && l.Taint.TimeAdded.IsZero():
		did = "stripped timeAdded from " + id
	case f.Change == Altered:
		did = "turned back the timeAdded of " + id
	}
	switch {
	case !victim.attributed():
		return fmt.Sprintf("%s %s", who, did)
	case victim.Kind == timeline.StepCreated:
		return fmt.Sprintf("%s %s, which the node was created with", who, did)
	case victim.Fact == m.Fact:
		return fmt.Sprintf("%s %s from the write in which %s added it", who, did, victim.who())
	case victim.writer == m.writer:
		return fmt.Sprintf("%s %s, %s after its own earlier write %s", who, did, between(victim.Time, m.Time), undid)
	}
	return fmt.Sprintf("%s %s, %s after %s %s", who, did, between(victim.Time, m.Time), victim.who(), undid)
}

func (m *move) versionName() string {
	if m.ResourceVersion == 0 {
		return m.Time.Format(time.TimeOnly)
	}
	return "rv " + phrase.Version(m.ResourceVersion)
}

func lossWhy(m *move, l loss) string {
	switch l.cause {
	case ShiftedIndex:
		return "It edited the list by position, as that stood at " + l.base.versionName() + ", and by then another taint had moved there."
	case ForcedApply:
		return "It applied a fixed list with force. spec.taints is atomic, so the apply took the whole list from its other writers."
	case UnversionedPut:
		if l.base == nil || l.Taint.IsCordon() {
			return "Its PUT held a whole, older Node, with no resourceVersion."
		}
		return "Its PUT held the whole Node as of " + l.base.versionName() + ", with no resourceVersion."
	case CarriedUncordon:
		return "Its patch was about other fields, and also held unschedulable: false, with no resourceVersion."
	case ForeignUncordon:
		return "A cordon does not say who set it, so a program that uncordons when it has finished also undoes a person's cordon."
	case ApplyWithoutSpec:
		return "Its apply had no spec, under the same field manager that had set the taints, so the apiserver removed them."
	case LiteralList:
		return "This kubectl command sends the list as it was typed, and that replaces the node's whole list."
	case StaleRetry:
		return "After a 409 it took a fresh resourceVersion, but sent the same list again, as of " + l.base.versionName() + "."
	case OwnTaintsOnly:
		return "It replaced the whole list with its own taints alone."
	case WebhookPatch:
		return "Its patch replaced taints in a request by " + m.Fact.Actor.Writer().Name() + ", which did not ask for that."
	case StrippedTime:
		return "It sent the whole list through a copy of the taint that has no timeAdded."
	}
	switch m.Mechanism {
	case timeline.ByUnknown:
		return "It left the list as of " + l.base.versionName() + ", but for its own edit."
	case timeline.ByListPatch:
		return "Its JSON patch held the whole list as of " + l.base.versionName() + ", with no test."
	case timeline.ByForcedApply:
		return "Its forced apply held the whole list as of " + l.base.versionName() + ", with no resourceVersion."
	}
	return "Its patch held the whole list as of " + l.base.versionName() + ", with no resourceVersion."
}

func lossFix(m *move, l loss) string {
	switch {
	case l.cause == ForeignUncordon:
		return "Make the program note whether the node was already cordoned when it began, and uncordon only a node that it cordoned itself."
	case m.Guard == timeline.GuardUnknown:
		return "The request body is not in the log, so it does not show how this write was made. Ask the writer's maintainers how it builds the list."
	case l.cause == CarriedUncordon:
		return "Take spec.unschedulable out of the patch."
	case l.cause == ApplyWithoutSpec:
		return "Give each manifest a field manager of its own, or keep the taints in every apply of this one."
	case l.cause == LiteralList:
		return "Use kubectl taint, which keeps the other taints, and keep spec.taints out of manifests."
	case l.cause == ShiftedIndex:
		return "Put a test of /spec/taints/N/key before the edit in the same JSON patch, and read the node again when it fails."
	case l.cause == ForcedApply || m.Mechanism == timeline.ByForcedApply:
		return "Take spec.taints out of the applied manifest. Edit the current list instead, with a patch that holds metadata.resourceVersion."
	case l.cause == UnversionedPut:
		return "Keep metadata.resourceVersion in the Node that is PUT, and read it again on conflict; or patch only the fields that change."
	case l.cause == StaleRetry:
		return "Inside the retry, rebuild the list from the Node that was just read, instead of copying its resourceVersion to the old one."
	case l.cause == OwnTaintsOnly:
		return "Start from the node's current list, and add or remove only this writer's own keys."
	case l.cause == WebhookPatch:
		return "Make the webhook append to the list (/spec/taints/-) when there is one. An add at /spec/taints replaces it."
	case l.cause == StrippedTime:
		return "Copy other writers' taints whole, with their timeAdded."
	case m.writer.IsKubectl():
		return "kubectl taint sends the whole list with no resourceVersion. Where controllers are at work on the node, use kubectl patch --type=json with a test."
	case m.Mechanism == timeline.ByListPatch:
		return "Begin the JSON patch with a test of /spec/taints, or send metadata.resourceVersion, and rebuild the list when it fails."
	}
	return "Send metadata.resourceVersion with the patch (controller-runtime: MergeFromWithOptimisticLock) and rebuild the list on conflict."
}
