package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// OrphanedTaint is a taint that should have gone and that nobody will remove. It has
// one of four reasons, tried in this order: it was re-added after its remover had
// finished; its owner marked bootstrap as completed; a removal failed; or it is
// simply overdue. The first three wait out the grace time after their evidence.
const OrphanedTaint Kind = "orphaned-taint"

var orphanedTaintRule = Rule{
	Kind: OrphanedTaint, Title: "Orphaned taint",
	Help:      "A taint or a cordon should be gone, and nobody will remove it.",
	StaysOpen: true, Needs: []Need{NeedsNodeBodies}, BuildsOn: []Kind{LostUpdate},
	warns: func(f *Finding) bool { return f.Reason == ReasonOverdue && f.SinceNew },
	find:  findOrphans,
}

func findOrphans(j *judge) {
	for _, id := range j.ids {
		stays := j.stays(id)
		for i, s := range stays {
			if end, ended := j.endOfStay(s); ended && end.Sub(s.on.Time) < min(j.limits.Grace, j.limits.Overdue) {
				continue
			}
			o := orphan{judge: j, stay: s, earlier: stays[:i], class: j.classOf(id.Key)}
			_ = o.reAdded() || o.completed() || o.removalFailed() || o.overdue()
		}
	}
}

// orphan is one stay of a taint, under examination.
type orphan struct {
	*judge
	stay
	earlier []stay
	class   class
}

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

// open reports the orphan, stuck since the given time and due at another.
func (o orphan) open(reason string, since, due time.Time) *Finding {
	id := o.taint.ID()
	f := o.report(OrphanedTaint, o.taint, o.on.Fact, "")
	f.Reason, f.Time, f.Severity = reason, since, Critical
	if !o.taint.Blocks() {
		f.Severity = Info
	}
	f.Remover, f.Command = o.remover(), untaintCommand(o.Node, id)
	f.citeMove(o.on)
	f.citeMove(o.off)
	o.resolve(f, o.off)
	if o.unseenBetween(since, due) {
		f.doubt("The log has a hole or a known gap here, so the taint may have been removed unseen.")
	}
	if o.orphans == nil {
		o.orphans = map[removal]*Finding{}
	}
	o.orphans[removal{o.on.index, id}] = f
	return f
}

// explain puts the reason ahead of any doubt that open has noted.
func (f *Finding) explain(why string) { f.Why = strings.TrimSpace(why + " " + f.Why) }

func (o orphan) remover() string {
	if name := o.config.catalogue.find(o.taint.Key).removerName(); name != "" {
		return name
	}
	if finished := o.lastFinish(); finished != nil {
		return finished.who()
	}
	if o.class == classTransient && o.on.attributed() {
		return o.on.who()
	}
	return cmp.Or(phrase.List(o.context().ownersOf(o.taint.Key, o.on.writer), 3), "the agent that it waits for")
}

// lastFinish returns the latest earlier removal of the taint that was no lost update, or nil.
func (o orphan) lastFinish() *move {
	for _, s := range slices.Backward(o.earlier[max(0, len(o.earlier)-searchDepth):]) {
		if s.off.attributed() && o.losses[removal{s.off.index, o.taint.ID()}] == nil {
			return s.off
		}
	}
	return nil
}

func (o orphan) reAdded() bool {
	if o.class != classBootstrap {
		return false
	}
	id, finished := o.taint.ID(), o.lastFinish()
	if finished == nil || !o.on.attributed() {
		return false
	}
	clobber := o.losses[removal{o.on.index, id}]
	onNewNode := !o.Created.IsZero() && o.on.Time.Sub(o.Created) <= o.limits.NewNode
	byAnother := o.on.writer != finished.writer && !o.config.catalogue.find(id.Key).removedBy(o.on.writer)
	due := o.on.Time.Add(o.limits.Grace)
	if clobber == nil && (!onNewNode || !byAnother || !o.on.guarded() || o.on.writer.IsKubectl()) || !o.lasts(o.stay, due) {
		return false
	}
	f := o.open(ReasonReAdded, o.on.Time, due)
	f.Culprit, f.Victim = o.on.party(), finished.party()
	f.citeMove(finished)
	f.Summary = fmt.Sprintf("%s put %s back %s after %s had removed it, and it was not removed again.",
		o.on.who(), id, between(finished.Time, o.on.Time), finished.who())
	f.explain(phrase.Capital(f.Remover) + " lifts this taint once, and had finished with the node.")
	f.Fix = "Clear the taint. Make " + o.on.who() + " add startup taints only when it creates the node."
	if clobber != nil {
		f.CausedBy = clobber.ID
		f.Fix = "Clear the taint, and fix the lost update that brought it back. " + clobber.Fix
		if clobber.Confidence != High {
			f.doubt("It is not certain that the taint came back by accident.")
		}
	} else if o.doubtBetween(finished, o.on) {
		f.doubt(missingWrites)
	}
	return true
}

func (o orphan) completed() bool {
	if o.class != classBootstrap && o.class != "" {
		return false
	}
	for _, mark := range o.marks {
		since := o.on.Time
		if mark.step.Time.After(since) {
			since = mark.step.Time
		} else if !o.addedAsMarked(mark) {
			continue
		}
		tied, sure := o.markNames(mark)
		if due := since.Add(o.limits.Grace); tied && o.lasts(o.stay, due) {
			o.reportCompleted(o.open(ReasonCompleted, since, due), mark, sure)
			return true
		}
	}
	return false
}

// addedAsMarked tells a taint that raced with the mark before it from a gate that was armed again on purpose.
func (o orphan) addedAsMarked(mark mark) bool {
	return len(o.earlier) == 0 && (o.on.Step == mark.step || o.on.writer == mark.step.Writer() || o.on.Time.Sub(mark.step.Time) <= markingTime)
}

// markNames reports whether a mark is about this taint: surely by the rule's body or by
// what peer nodes shed as they were marked, and otherwise perhaps by the key's prefix.
func (o orphan) markNames(mark mark) (tied, sure bool) {
	c := o.context()
	for _, versions := range c.rules {
		for _, f := range versions {
			if rule := f.Rule; !rule.Deleted && (rule.UID == mark.name || rule.Name == mark.name) {
				return rule.Taint.ID() == o.taint.ID(), true
			}
		}
	}
	if key := c.known.ties[mark.name]; key != "" {
		return key == o.taint.Key, true
	}
	for _, key := range c.known.ties {
		if key == o.taint.Key {
			return false, false
		}
	}
	prefix, _, _ := strings.Cut(timeline.MarkPrefix, "/")
	return strings.HasPrefix(o.taint.Key, prefix+"/") && !o.ruleFails(o.Last().Details, o.now), false
}

func (o orphan) reportCompleted(f *Finding, mark mark, sure bool) {
	f.Summary = fmt.Sprintf("%s was left on the node when its bootstrap was marked as completed.", o.taint.ID())
	f.Fix = "Clear the taint. Make the controller remove the taint and set the mark in one write that holds metadata.resourceVersion."
	text, markGuard := "marked bootstrap as completed", ""
	if write := mark.step.Fact.Write; mark.step.Kind == timeline.StepWritten && mark.step.Fact.IsNodeWrite() {
		f.Culprit = partyOf(mark.step.Fact)
		f.Summary = fmt.Sprintf("%s marked bootstrap as completed and left %s on the node.", f.Culprit.Writer, o.taint.ID())
		switch {
		case write.Request == nil:
		case write.Request.ResourceVersion == 0:
			text, markGuard = text+", unguarded", " The mark was written with no resourceVersion"
		default:
			markGuard = " The mark was written with a resourceVersion"
		}
	} else {
		sure = false
	}
	if markGuard != "" && o.on.attributed() && o.on.Kind == timeline.StepWritten {
		guard := "no guard"
		if o.on.guarded() {
			guard = "a guard"
		}
		markGuard += ", and the taint with " + guard
	}
	if markGuard != "" {
		markGuard += "."
	}
	f.citeStep(mark.step, text+phrase.ChangeSeparator+"with the annotation "+timeline.MarkPrefix+mark.name)
	f.explain(phrase.Capital(f.Remover) + " does not look at a marked node again." + markGuard)
	if !sure {
		f.doubt("The log does not prove that the mark is about this taint.")
	}
}

func (o orphan) removalFailed() bool {
	if len(o.Rejected) == 0 || o.class == classToggling || o.class == classPermanent || o.class == "" {
		return false
	}
	for _, idle := range o.idleSpans() {
		failed := o.failedRemovals(idle)
		if len(failed) == 0 {
			continue
		}
		since := failed[0].Completed
		if due := since.Add(o.limits.Grace); idle.covers(due) && o.lasts(o.stay, due) {
			o.reportFailedRemoval(o.open(ReasonRemovalFailed, since, due), failed, idle)
			return true
		}
	}
	return false
}

func (o orphan) failedRemovals(idle idleSpan) []*timeline.Fact {
	id, entry := o.taint.ID(), o.config.catalogue.find(o.taint.Key)
	at, _ := slices.BinarySearchFunc(o.Rejected, idle.from, func(f *timeline.Fact, t time.Time) int { return f.Completed.Compare(t) })
	var failed []*timeline.Fact
	for _, f := range o.Rejected[at:] {
		if !idle.covers(f.Completed) || o.off != nil && f.Completed.After(o.off.Time) {
			break
		}
		if why := refusalOf(f.Write); why != denied && why != serverError && why != conflicted && why != failedTest {
			continue
		}
		removes := slices.ContainsFunc(o.intent(f), func(c timeline.Change) bool { return c.Op == timeline.Removed && c.Taint.ID() == id })
		if removes || f.Write.Mechanism() == timeline.ByUnknown && entry.removedBy(f.Actor.Writer()) {
			failed = append(failed, f)
		}
	}
	return failed
}

func (o orphan) reportFailedRemoval(f *Finding, failed []*timeline.Fact, idle idleSpan) {
	last := failed[len(failed)-1]
	f.Culprit = partyOf(failed[0])
	f.Summary = fmt.Sprintf("%s tried %s to remove %s, was refused, and the taint stayed.", f.Culprit.Writer, phrase.Times(len(failed)), o.taint.ID())
	f.explain(quoteRefusal(last))
	f.Fix = refusalOf(last.Write).fix() + " Then clear the taint, unless the writer still retries."
	f.citeRejections(failed, "tried - "+o.taint.ID().String())
	switch {
	case all(failed, func(r *timeline.Fact) bool { return r.Write.Request == nil }):
		f.doubt("The request body was not logged, so the write may have been about something else.")
	case len(failed) == 1 && refusalOf(last.Write).routine() && !o.lasts(o.stay, idle.from.Add(o.limits.Overdue)):
		f.doubt("One conflict is routine, and the writer may only be slow to retry.")
	}
}

func (o orphan) overdue() bool {
	if o.class != classBootstrap && o.class != classTransient && o.class != classCondition {
		return false
	}
	for _, idle := range o.idleSpans() {
		due := idle.from.Add(o.limits.Overdue)
		if !idle.covers(due) || !o.lasts(o.stay, due) {
			continue
		}
		f := o.open(ReasonOverdue, idle.from, due)
		f.Confidence = Medium
		f.Summary = fmt.Sprintf("%s was still on the node after %s, and %s should have removed it.", o.taint.ID(), phrase.Duration(o.limits.Overdue), f.Remover)
		f.Fix = "Check that " + f.Remover + " is running and read its log; clear the taint if its work is done."
		why := "Nothing in the log says why it stayed."
		switch {
		case o.class == classCondition:
			why = "The node condition that it stands for had ended. " + why
			f.citeStep(idle.step, "the condition has ended")
		case o.config.catalogue.find(o.taint.Key) == nil:
			why = "Most other nodes that got this key shed it in that time. " + why
		}
		if o.class == classBootstrap && !o.removerKnown(o.taint.Key) {
			f.Fix += " To see whether another taint keeps it off the node, pass the output of kubectl get ds,deploy,nodes -A -o json as --snapshot."
		}
		f.explain(why)
		return true
	}
	return false
}
