package detect

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"taintobserver/timeline"
)

// A peer event is something that happened on one node and bears on the verdicts of others.
// Events are filed by topic, so that a change costs nothing until a verdict has asked for its topic.

type topicKind int

const (
	// keyFreed: a node had the key, which is the topic's name, from one time to another.
	keyFreed topicKind = iota
	// rebootUncordon: the writer uncordoned a node after its reboot.
	rebootUncordon
	// poolBirth: a node of the pool was created with some taints.
	poolBirth
	// zoneState: a node of the zone existed, was down, or got a NoExecute taint for that.
	zoneState
	// unreadPatch: the writer's kubectl sent a list to a node that it had not fetched by name.
	unreadPatch
)

type topic struct {
	kind   topicKind
	writer timeline.Writer
	name   string
}

type peerEvent struct {
	node string
	span
	taints timeline.Taints
	role   zoneRole
}

func (e peerEvent) equal(o peerEvent) bool {
	return e.from.Equal(o.from) && e.to.Equal(o.to) && e.role == o.role && e.taints.Equal(o.taints)
}

func (s *contribution) note(about topic, e peerEvent) {
	if s.events == nil {
		s.events = map[topic][]peerEvent{}
	}
	s.events[about] = append(s.events[about], e)
}

// peerIndex holds each topic's events by node.
type peerIndex struct {
	events map[topic]map[string][]peerEvent
	// answers holds what verdicts have worked out of each topic, until that topic changes.
	answers sync.Map
}

// replace reports whether a topic changed that a verdict has asked for.
func (p *peerIndex) replace(node string, old, next *contribution) (changed bool) {
	var before, after map[topic][]peerEvent
	if old != nil {
		before = old.events
	}
	if next != nil {
		after = next.events
	}
	for _, topics := range []map[topic][]peerEvent{before, after} {
		for about := range topics {
			if slices.EqualFunc(before[about], after[about], peerEvent.equal) {
				continue
			}
			if p.events[about] == nil {
				p.events[about] = map[string][]peerEvent{}
			}
			if p.events[about][node] = after[about]; after[about] == nil {
				if delete(p.events[about], node); len(p.events[about]) == 0 {
					delete(p.events, about)
				}
			}
			_, asked := p.answers.LoadAndDelete(about)
			changed = changed || asked
		}
	}
	return changed
}

// askPeers digests a topic's events, which are in order of their start. Each kind of topic has one digest.
func askPeers[T any](j *judge, about topic, digest func([]peerEvent) T) T {
	p := &j.context().peers
	if answer, ok := p.answers.Load(about); ok {
		return answer.(T)
	}
	var events []peerEvent
	for _, ofNode := range p.events[about] {
		events = append(events, ofNode...)
	}
	slices.SortFunc(events, func(a, b peerEvent) int { return cmp.Or(a.from.Compare(b.from), strings.Compare(a.node, b.node)) })
	answer := digest(events)
	p.answers.Store(about, answer)
	return answer
}

func (j *judge) peerEvents(about topic) []peerEvent {
	return askPeers(j, about, func(events []peerEvent) []peerEvent { return events })
}

// firstFrom returns the position of the first event that starts at or after a time.
func firstFrom(events []peerEvent, at time.Time) int {
	return sort.Search(len(events), func(i int) bool { return !events[i].from.Before(at) })
}
