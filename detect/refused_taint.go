package detect

import (
	"fmt"
	"slices"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// RefusedTaint is a failed attempt to add a taint, other than a duplicate, where
// nobody has added the taint by the end of the grace time and the node still
// exists. kubectl is exempt, since its user saw the error.
const RefusedTaint Kind = "refused-taint"

var refusedTaintRule = Rule{
	Kind: RefusedTaint, Title: "Refused taint",
	Help:  "The apiserver refused to add a taint, and nobody added it later.",
	Needs: []Need{NeedsNodeBodies},
	find:  findRefusals,
}

func findRefusals(j *judge) {
	var found attempts
	for _, f := range j.Rejected {
		why := refusalOf(f.Write)
		if why == duplicated || why == otherRefusal || f.Actor.Writer().IsKubectl() || why.routine() && j.wroteAgain(f) {
			continue
		}
		for _, c := range j.intent(f) {
			if c.Op == timeline.Added && j.stayedOff(f, c.Taint) {
				found.add(f, c.Taint)
			}
		}
	}
	j.eachEpisode(found, func(first attempt, rejected []*timeline.Fact) {
		if j.reached(first.Completed.Add(j.limits.Grace)) {
			j.reportRefusal(first, rejected)
		}
	})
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
