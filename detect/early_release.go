package detect

import (
	"fmt"
	"slices"
	"strings"

	"taintobserver/timeline"
)

// EarlyRelease is a CSI driver's startup taint, DRIVER/agent-not-ready, that was lifted too soon: a pod that
// does not tolerate it was bound, and only then did the kubelet name that driver in timeline.CSIAnnotation.
const EarlyRelease Kind = "early-release"

var earlyReleaseRule = Rule{
	Kind: EarlyRelease, Title: "Early release",
	Help:  "A CSI driver's startup taint was removed, and a pod was scheduled, before the driver had registered.",
	Needs: []Need{NeedsNodeBodies, NeedsNodeStatus, NeedsBindings}, BuildsOn: []Kind{LostUpdate},
	find: findEarlyReleases,
}

func findEarlyReleases(j *judge) {
	for _, id := range j.ids {
		driver, waits := strings.CutSuffix(id.Key, "/agent-not-ready")
		if !waits || len(j.Pods) == 0 {
			continue
		}
		registered := j.registration(driver)
		if registered == nil {
			continue
		}
		held, had := j.lastStay(id, j.moveAt(registered.Time))
		if !had || held.off == nil || !held.taint.Blocks() || j.losses[removal{held.off.index, id}] != nil {
			continue
		}
		// Long after the removal, it is likelier that the first registration is not in the log.
		if registered.Time.Sub(held.off.Time) > j.limits.Overdue && !j.seenWithoutDrivers(registered) {
			continue
		}
		if let, sure := j.letIn(held.taint, held.off.Fact.Received, registered.Fact.Received); sure {
			j.reportEarlyRelease(held, driver, registered, let)
		}
	}
}

// registration returns the write by which the kubelet first named a driver, if the log shows that it had not before.
func (j *judge) registration(driver string) *timeline.Step {
	lacked := false
	for i := range j.Steps {
		s := &j.Steps[i]
		if w := s.Fact.Write; w != nil && w.Request != nil && slices.Contains(w.Request.CSIDrivers, driver) {
			if lacked && s.Kind == timeline.StepWritten {
				return s
			}
			return nil
		}
		if s.Details != nil && slices.Contains(s.Details.CSIDrivers, driver) {
			return nil
		}
		lacked = lacked || s.Kind == timeline.StepCreated
	}
	return nil
}

// seenWithoutDrivers reports whether a whole Node shortly before the registration lacked the driver.
// Facts of format 1 keep neither drivers nor boot IDs, and so show nothing.
func (j *judge) seenWithoutDrivers(registered *timeline.Step) bool {
	recent := j.Steps[j.stepsUpTo(registered.Time.Add(-j.limits.Overdue)):j.stepsUpTo(registered.Time)]
	return slices.ContainsFunc(recent, func(s timeline.Step) bool {
		return s.Fact != registered.Fact && s.Fact.State != nil && s.Details != nil && s.Details.BootID != ""
	})
}

func (j *judge) reportEarlyRelease(held stay, driver string, registered *timeline.Step, let []*timeline.Fact) {
	f := j.report(EarlyRelease, held.taint, held.off.Fact, "")
	f.Culprit, f.Harm, f.WindowSeconds = held.off.party(), &Harm{}, registered.Time.Sub(held.off.Time).Seconds()
	f.citeMove(held.on)
	f.citeMove(held.off)
	for _, binding := range let {
		f.Harm.Bound = j.noteHarm(f, f.Harm.Bound, binding, "scheduled ")
	}
	f.citeStep(registered, "registered the CSI driver "+driver)
	f.resolveAt(registered.Time)
	f.Summary = fmt.Sprintf("%s removed %s %s before the driver had registered, and %s scheduled in that time.",
		held.off.who(), held.taint.ID(), between(held.off.Time, registered.Time), podsWere(f.Harm.Bound))
	f.Why = "Until the kubelet has registered the driver, its volumes cannot be mounted, and the scheduler does not know the node's volume limit."
	f.Fix = "Make " + held.off.who() + " wait until the node's CSINode lists the driver, and only then remove the taint."
	if !held.off.attributed() || held.off.doubts > 0 || j.GapBetween(j.Created, registered.Time) {
		f.doubt(missingWrites)
	}
}
