// Package detect finds the faults in a node's taint history.
//
// Detection has no clock and no I/O, and does not depend on the order in which
// facts arrive. Give a Cluster every cluster-wide fact with Observe and every
// node's facts with Learn, and then Judge each node.
package detect

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"taintobserver/timeline"
)

// Cluster is the context in which one cluster's nodes are judged: what its
// writers usually do, its workloads, pods and readiness rules, and its known gaps.
// It is safe for concurrent use.
type Cluster struct {
	name   string
	config *Config

	mu            sync.RWMutex
	revision      uint64
	contributions map[string]*contribution
	known         knowledge
	gaps          []*timeline.Fact
	workloads     specs
	rules         specs
	pods          podIndex
	peers         peerIndex
	// lists are each kubectl's LISTs of nodes, in time order.
	lists map[timeline.Writer][]*timeline.Fact

	// indexedGaps caches the index of gaps, until one is added or expires.
	indexedGaps atomic.Pointer[timeline.GapIndex]
	// derived caches what is worked out of the workloads, such as where each could run, until a workload, node or pod changes.
	derived sync.Map
	// peersMatter is set once a verdict has depended on other nodes' taints.
	peersMatter atomic.Bool
	// podsAsked holds the pods that a verdict has depended on.
	podsAsked sync.Map
	// listsAsked is the latest time, in Unix microseconds, before which a verdict has looked for a LIST.
	listsAsked atomic.Int64
}

// NewCluster returns an empty context. A nil config means DefaultConfig.
func NewCluster(name string, config *Config) *Cluster {
	if config == nil {
		config = DefaultConfig()
	}
	return &Cluster{name: name, config: config, contributions: map[string]*contribution{}, known: newKnowledge(config.limits),
		workloads: specs{}, rules: specs{}, pods: podIndex{},
		peers: peerIndex{events: map[topic]map[string][]peerEvent{}}, lists: map[timeline.Writer][]*timeline.Fact{}}
}

// Observe takes a pod, workload, rule, list or gap fact, in any order and any number of times. It passes over other facts.
func (c *Cluster) Observe(f *timeline.Fact) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := false
	switch f.Kind {
	case timeline.KindGap:
		if f.Node == "" {
			if c.gaps, changed = insertFact(c.gaps, f); changed {
				c.indexedGaps.Store(nil)
			}
		}
	case timeline.KindWorkload:
		changed = c.workloads.add(f.Workload.Kind+"/"+f.Workload.Namespace+"/"+f.Workload.Name, f)
	case timeline.KindRule:
		changed = c.rules.add(f.Rule.Name, f)
	case timeline.KindPod, timeline.KindPodEnd:
		key := podKeyOf(f.Pod)
		var added bool
		if c.pods[key], added = insertFact(c.pods[key], f); added {
			_, changed = c.podsAsked.Load(key)
			// Such an eviction does not reach its node's facts.
			changed = changed || f.Node == "" && f.ByTaintManager()
		}
	case timeline.KindList:
		w := f.Actor.Writer()
		c.lists[w], changed = insertFact(c.lists[w], f)
		changed = changed && f.Received.UnixMicro() < c.listsAsked.Load()
	}
	if changed {
		c.revision++
		c.derived.Clear()
	}
}

// Expire drops the gaps, ended pods and replaced specs that are older than a time.
func (c *Cluster) Expire(before time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gaps = slices.DeleteFunc(c.gaps, func(f *timeline.Fact) bool { return f.Completed.Before(before) })
	c.indexedGaps.Store(nil)
	c.workloads.expire(before)
	c.rules.expire(before)
	c.pods.expire(before)
	for w, lists := range c.lists {
		if _, c.lists[w] = splitAt(lists, before); len(c.lists[w]) == 0 {
			delete(c.lists, w)
		}
	}
	c.podsAsked.Range(func(key, asked any) bool {
		if asked.(time.Time).Before(before) {
			c.podsAsked.Delete(key)
		}
		return true
	})
	c.derived.Clear()
}

// Learn replaces what a node has taught with what its facts teach. Call it for
// every node that changed before judging any.
func (c *Cluster) Learn(node string, facts []*timeline.Fact) {
	c.mu.RLock()
	gaps := c.gapIndex()
	c.mu.RUnlock()
	c.replace(node, newContribution(timeline.Build(facts, timeline.Options{GapIndex: gaps}), c.config))
}

// gapIndex needs the read lock.
func (c *Cluster) gapIndex() *timeline.GapIndex {
	index := c.indexedGaps.Load()
	if index == nil {
		index = timeline.IndexGaps(c.gaps)
		c.indexedGaps.Store(index)
	}
	return index
}

// Forget drops what a node has taught.
func (c *Cluster) Forget(node string) { c.replace(node, nil) }

func (c *Cluster) replace(node string, next *contribution) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.contributions[node]
	set(c.contributions, node, next)
	changed := c.known.replace(old, next)
	changed = c.peers.replace(node, old, next) || changed
	if c.peersMatter.Load() && (old == nil || next == nil || !slices.EqualFunc(old.lives, next.lives, outline.equal)) {
		changed = true
		c.derived.Clear()
	}
	if changed {
		c.revision++
	}
}

// Revision moves whenever the context changes in a way that could change a Verdict with UsesContext.
func (c *Cluster) Revision() uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.revision
}

// insertFact keeps a list in time order and free of repeats.
func insertFact(facts []*timeline.Fact, f *timeline.Fact) (list []*timeline.Fact, added bool) {
	at, found := slices.BinarySearchFunc(facts, f, func(a, b *timeline.Fact) int {
		return cmp.Or(a.Completed.Compare(b.Completed), a.Received.Compare(b.Received), strings.Compare(a.AuditID, b.AuditID))
	})
	if found {
		return facts, false
	}
	return slices.Insert(facts, at, f), true
}

// specs holds the successive versions of named objects.
type specs map[string][]*timeline.Fact

func (s specs) add(name string, f *timeline.Fact) (added bool) {
	s[name], added = insertFact(s[name], f)
	return added
}

// specAt returns the last of an object's versions at or before a time, or nil.
func specAt(versions []*timeline.Fact, at time.Time) *timeline.Fact {
	for _, f := range slices.Backward(versions) {
		if !f.Completed.After(at) {
			return f
		}
	}
	return nil
}

func (s specs) expire(before time.Time) {
	for name, versions := range s {
		current := specAt(versions, before)
		if current == nil {
			continue
		}
		at := slices.Index(versions, current)
		if current.Workload != nil && current.Workload.Deleted || current.Rule != nil && current.Rule.Deleted {
			at++
		}
		if s[name] = slices.Delete(versions, 0, at); len(s[name]) == 0 {
			delete(s, name)
		}
	}
}
