package detect

import (
	"time"

	"taintobserver/timeline"
)

// kubectl taint with --all or -l lists the nodes once, and then patches one after another from that list.

// sweepPause is the longest wait, after the LIST or a patch, within one such run.
const sweepPause = 10 * time.Second

func maySweep(s *timeline.Step) bool {
	if s.Kind != timeline.StepWritten || s.Mechanism != timeline.ByMergePatch || !s.Writer().IsKubectl() {
		return false
	}
	manager := s.Fact.Write.Request.FieldManager
	return manager == "" || manager == "kubectl-taint"
}

// noteUnreadPatches leaves out a patch of a named node, which follows a GET at once.
func (s *contribution) noteUnreadPatches(t *historyIndex) {
	for i := range t.Steps {
		if step := &t.Steps[i]; maySweep(step) {
			if read, unused := t.lastRead(step.Fact); !unused || step.Fact.Received.Sub(read.Completed) > sweepPause {
				s.note(topic{kind: unreadPatch, writer: step.Writer()}, peerEvent{node: t.Node, span: span{step.Fact.Received, step.Fact.Completed}})
			}
		}
	}
}

// listingBehind returns the LIST that m's run of patches follows, if that is later than the writer's last GET and
// missed a change of this node. It is lone if no other node was patched in that run.
func (j *judge) listingBehind(m *move, get *timeline.Fact) (listing *timeline.Fact, lone bool) {
	if !maySweep(m.Step) {
		return nil, false
	}
	c, sent := j.context(), m.Fact.Received
	for asked := c.listsAsked.Load(); asked < sent.UnixMicro() && !c.listsAsked.CompareAndSwap(asked, sent.UnixMicro()); {
		asked = c.listsAsked.Load()
	}
	lists, _ := splitAt(c.lists[m.writer], sent)
	if len(lists) == 0 {
		return nil, false
	}
	listing = lists[len(lists)-1]
	earlier, _ := j.writesAround(m.Fact)
	if get != nil && get.Received.After(listing.Received) || len(earlier) > 0 && earlier[len(earlier)-1].Received.After(listing.Received) {
		return nil, false
	}
	if sent.Sub(listing.Completed) <= j.limits.KubectlRead && j.moveAt(listing.Received) == m.index-1 {
		return listing, false
	}
	runs := askPeers(j, topic{kind: unreadPatch, writer: m.writer}, digestSweeps)
	run, found := runs.spans.around(sent)
	if !found || run.from.Sub(listing.Completed) > sweepPause {
		return nil, false
	}
	return listing, firstFrom(runs.patches, run.to)-firstFrom(runs.patches, listing.Received) < 2
}

type sweeps struct {
	patches []peerEvent
	spans   spans
}

func digestSweeps(patches []peerEvent) sweeps {
	runs := make([]span, len(patches))
	for i, p := range patches {
		runs[i] = span{p.from, p.to.Add(sweepPause)}
	}
	return sweeps{patches, mergeSpans(runs)}
}
