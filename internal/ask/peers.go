package ask

import (
	"cmp"
	"slices"
	"time"

	"taintobserver/timeline"
)

// peers is what a cluster's nodes did with one key, the last time that each had it.
type peers struct {
	byNode map[string]time.Duration
	sorted []time.Duration
	// remover is the program that removed it most often.
	remover string
}

func (c *Cluster) peersOf(key string) *peers {
	if p := c.peers[key]; p != nil {
		return p
	}
	p := &peers{byNode: map[string]time.Duration{}}
	removers := tally{}
	for _, n := range c.nodes() {
		for _, use := range n.Keys {
			if use.Key == key && use.Lifted {
				if p.byNode[n.Name], p.sorted = use.Held, append(p.sorted, use.Held); use.RemovedBy != (timeline.Writer{}) && !use.RemovedBy.IsPerson() {
					removers[use.RemovedBy.Name()]++
				}
			}
		}
	}
	slices.Sort(p.sorted)
	p.remover = cmp.Or(removers.ranked()...)
	if c.peers == nil {
		c.peers = map[string]*peers{}
	}
	c.peers[key] = p
	return p
}

// heldBeside sums up the other nodes' times.
func (p *peers) heldBeside(node string) *Held {
	own, among := p.byNode[node]
	if !among {
		return newHeld(p.sorted)
	}
	at, _ := slices.BinarySearch(p.sorted, own)
	return newHeld(slices.Concat(p.sorted[:at], p.sorted[at+1:]))
}
