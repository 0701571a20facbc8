package detect

import (
	"cmp"
	"fmt"
	"slices"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// RefusedTaint is a failed attempt to add a taint, other than a duplicate, where
// nobody has added the taint by the end of the grace time and the node still
// exists. kubectl is exempt, since its user saw the error. A write that a policy
// of observer guard refused is a lost update that was prevented, whatever came after.
const RefusedTaint Kind = "refused-taint"

var refusedTaintRule = Rule{
	Kind: RefusedTaint, Title: "Refused taint",
	Help:  "The apiserver refused to add a taint, and nobody added it later.",
	Needs: []Need{NeedsNodeBodies},
	find:  findRefusals,
}

func findRefusals(j *judge) {
	var found, mended attempts
	for _, f := range j.Rejected {
		why := refusalOf(f.Write)
		if why == duplicated || why == otherRefusal || f.Actor.Writer().IsKubectl() || why.routine() && j.wroteAgain(f) {
			continue
		}
		meant := j.intent(f)
		undone := filter(meant, func(c timeline.Change) bool { return c.Op == timeline.Added && j.stayedOff(f, c.Taint) })
		for _, c := range undone {
			found.add(f, c.Taint)
		}
		if why == prevented && len(undone) == 0 {
			if about := append(meant, j.wouldChange(f)...); len(about) > 0 {
				mended.add(f, about[0].Taint)
			}
		}
	}
	j.eachEpisode(found, func(first attempt, rejected []*timeline.Fact) {
		if all(rejected, func(f *timeline.Fact) bool { return refusalOf(f.Write) == prevented }) {
			j.resolve(j.reportPrevented(first, rejected), j.nextEdit(first.taint.ID(), j.moveAt(first.Completed)))
		} else if j.reached(first.Completed.Add(j.limits.Grace)) {
			j.reportRefusal(first, rejected)
		}
	})
	j.eachEpisode(mended, func(first attempt, rejected []*timeline.Fact) {
		j.endEpisode(j.reportPrevented(first, rejected), rejected[len(rejected)-1].Completed)
	})
}

// wouldChange returns what a rejected write would have done to the list that the node had.
func (j *judge) wouldChange(f *timeline.Fact) []timeline.Change {
	at := j.moveAt(f.Completed)
	if at < 0 || f.Write.Request == nil {
		return nil
	}
	if sent, ok := f.Write.Request.Apply(j.moves[at].After); ok {
		return editFrom(j.moves[at].After, sent)
	}
	return nil
}

func (j *judge) reportPrevented(first attempt, rejected []*timeline.Fact) *Finding {
	f := j.report(RefusedTaint, first.taint, first.Fact, "")
	f.Reason, f.Severity, f.Count, f.Culprit = ReasonPrevented, Info, len(rejected), partyOf(first.Fact)
	f.Summary = fmt.Sprintf("An admission policy stopped %s %s from changing taints that are not its own, in a write about %s.",
		f.Culprit.Writer, phrase.Times(f.Count), first.taint.ID())
	f.Why = quoteRefusal(rejected[len(rejected)-1]) + " The writer's own change was refused with it, and retry-on-conflict does not retry a 422."
	f.Fix = prevented.fix()
	f.citeRejections(rejected, "tried "+cmp.Or(phrase.Changes(j.wouldChange(first.Fact)), "to write the list"))
	return f
}

// wroteAgain reports whether the writer later got a write through, or may have.
func (j *judge) wroteAgain(rejected *timeline.Fact) bool {
	_, later := j.writesAround(rejected)
	for _, f := range slices.Backward(later[max(0, len(later)-searchDepth):]) {
		if f.Write.Accepted() || f.Write.Pending() {
			return true
		}
	}
	return false
}

// stayedOff reports whether the taint is known to be off the node from the attempt to the end of the grace time, and still wanted.
func (j *judge) stayedOff(f *timeline.Fact, taint timeline.Taint) bool {
	id, deadline := taint.ID(), f.Completed.Add(j.limits.Grace)
	at := j.moveAt(f.Completed)
	if at < 0 || j.moves[at].After.Has(id) || !j.Deleting.IsZero() && j.Deleting.Before(deadline) || !j.Deleted.IsZero() && j.Deleted.Before(deadline) {
		return false
	}
	if added := j.nextEdit(id, at); added != nil && added.Time.Before(deadline) {
		return false
	}
	e := j.config.catalogue.find(id.Key)
	return e == nil || e.Class != classCondition || !conditionEnded(id.Key, j.stepAt(deadline).Details)
}

func (j *judge) reportRefusal(first attempt, rejected []*timeline.Fact) {
	id, last := first.taint.ID(), rejected[len(rejected)-1]
	f := j.report(RefusedTaint, first.taint, first.Fact, "")
	f.Count, f.Culprit = len(rejected), partyOf(first.Fact)
	f.Summary = fmt.Sprintf("%s tried %s to add %s, was refused, and %s later the node still lacked it.",
		f.Culprit.Writer, phrase.Times(f.Count), id, phrase.Duration(j.limits.Grace))
	f.Why, f.Fix = quoteRefusal(last), refusalOf(last.Write).fix()
	f.citeRejections(rejected, "tried "+phrase.Change(timeline.Change{Op: timeline.Added, Taint: first.taint}))
	added := j.nextEdit(id, j.moveAt(first.Completed))
	f.citeMove(added)
	j.resolve(f, added)

	hard := filter(rejected, func(r *timeline.Fact) bool { return !refusalOf(r.Write).routine() })
	if len(hard) < 2 {
		f.doubt("No denial, invalid value or server error repeated, so the writer may have changed its mind.")
	}
	if j.unseenBetween(first.Completed, first.Completed.Add(j.limits.Grace)) {
		f.doubt(missingWrites)
	}
}
