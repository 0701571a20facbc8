package detect

import (
	"time"

	"taintobserver/timeline"
)

// A rolling update taints many nodes at once and frees them one by one, so the last of them wait long with no fault.

// rollsOut is true for a learned key, whose entry is nil, and for a transient one.
func rollsOut(e *entry) bool { return e == nil || e.Class == classTransient && !e.UntilReady }

// noteFreedKeys leaves out stays too short to end near a peer's deadline, and a person's cleaning up.
func (s *contribution) noteFreedKeys(t *historyIndex, config *Config) {
	for _, id := range t.ids {
		if !rollsOut(config.catalogue.find(id.Key)) {
			continue
		}
		for _, held := range t.stays(id) {
			if held.off == nil || held.off.Time.Sub(held.on.Time) < config.limits.Overdue-2*config.limits.Grace {
				continue
			}
			if w := held.off.writer; !w.IsPerson() || w == held.on.writer || held.off.Kind == timeline.StepUnattributed {
				s.note(topic{kind: keyFreed, name: id.Key}, peerEvent{node: t.Node, span: span{held.on.Time, held.off.Time}})
			}
		}
	}
}

// lastPeerFreed returns when the key last left another node that got it within the grace time of this one, or zero.
func (o orphan) lastPeerFreed() time.Time {
	freed := askPeers(o.judge, topic{kind: keyFreed, name: o.taint.Key}, digestFreed)
	from, to := firstFrom(freed.events, o.on.Time.Add(-o.limits.Grace)), firstFrom(freed.events, o.on.Time.Add(o.limits.Grace))
	var last time.Time
	for i := from; i < to; i++ {
		// Most blocks are wholly in range, which keeps a fleet of stuck nodes from being quadratic.
		if block := i / freedBlock; i%freedBlock == 0 && i+freedBlock <= to && freed.lastOfBlock[block].node != o.Node {
			last, i = latest(last, freed.lastOfBlock[block].to), i+freedBlock-1
		} else if freed.events[i].node != o.Node {
			last = latest(last, freed.events[i].to)
		}
	}
	return last
}

const freedBlock = 64

type freedKeys struct{ events, lastOfBlock []peerEvent }

func digestFreed(events []peerEvent) freedKeys {
	freed := freedKeys{events, make([]peerEvent, len(events)/freedBlock+1)}
	for i, e := range events {
		if last := &freed.lastOfBlock[i/freedBlock]; e.to.After(last.to) {
			*last = e
		}
	}
	return freed
}
