package detect

import (
	"fmt"
	"time"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// rebootPeers is how many other nodes a program must have uncordoned after their reboots, for that to be its habit.
const rebootPeers = 3

// findForgottenCordons finds the overdue cordon: a program set it, the node has rebooted
// and is Ready again, and that program uncordons other nodes after their reboots.
func findForgottenCordons(j *judge) {
	for _, held := range j.stays(cordonID) {
		reboot := j.firstReboot(held)
		if reboot < 0 || held.on.Kind != timeline.StepWritten || held.on.writer.IsPerson() {
			continue
		}
		o := orphan{judge: j, stay: held}
		for _, ready := range o.readySpans(reboot) {
			due := ready.from.Add(j.limits.Overdue)
			if !ready.covers(due) || !o.stuckUntil(due) {
				continue
			}
			if peers := j.peersUncordonedBy(held.on.writer); peers >= rebootPeers {
				o.reportForgotten(ready, due, reboot, peers)
			}
			break
		}
	}
}

// firstReboot returns the position of the step that shows a new boot ID during a stay, or -1.
func (t *historyIndex) firstReboot(held stay) int {
	boot := ""
	for i := held.on.step; i < t.endStep(held); i++ {
		if d := t.Steps[i].Details; d != nil && d.BootID != "" {
			if boot != "" && d.BootID != boot {
				return i
			}
			boot = d.BootID
		}
	}
	return -1
}

// readySpans starts anew at each reboot.
func (o orphan) readySpans(from int) []idleSpan {
	var boot string
	return o.spansWhere(from, func(s *timeline.Step) (idle, anew bool) {
		if s.Details == nil {
			return false, false
		}
		anew, boot = s.Details.BootID != boot, s.Details.BootID
		return s.Details.Condition("Ready") == "True", anew
	})
}

func (j *judge) peersUncordonedBy(w timeline.Writer) int {
	nodes := askPeers(j, topic{kind: rebootUncordon, writer: w}, func(events []peerEvent) map[string]bool {
		nodes := map[string]bool{}
		for _, e := range events {
			nodes[e.node] = true
		}
		return nodes
	})
	return len(nodes) - rank(nodes[j.Node], true)
}

func (o orphan) reportForgotten(ready idleSpan, due time.Time, reboot, peers int) {
	f := o.open(ReasonOverdue, ready.from, due)
	f.Confidence, f.Remover = Medium, o.on.who()
	f.Summary = fmt.Sprintf("The node was still cordoned %s after it was Ready again from a reboot, and %s should have uncordoned it.",
		phrase.Duration(o.limits.Overdue), f.Remover)
	f.explain(fmt.Sprintf("%s cordoned it, and has uncordoned %s after their reboots.", phrase.Capital(f.Remover), phrase.Count(peers, "other node")))
	f.Fix = "Check that " + f.Remover + " is running, and read its log."
	f.citeStep(&o.Steps[reboot], "reported a new boot ID")
	f.citeStep(ready.step, "the node is Ready again")
}
