package detect

import "taintobserver/timeline"

// knowledge is the sum of all nodes' contributions, and the conclusions that the rules draw on.
type knowledge struct {
	limits       thresholds
	writers      map[timeline.Writer]*writerHabits
	keys         map[string]keyRecord
	classes      map[string]class
	marks        map[string]map[string]int
	ties         map[string]string
	bornNotReady int
	// poolTaints counts the nodes of each pool that were created with each taint, and usualInPool holds those of enough nodes.
	poolTaints  map[poolTaint]int
	usualInPool map[string]map[timeline.TaintID]bool

	changes, unlogged int
}

type writerHabits struct {
	blindWrites int
	keys        map[string]habit
	owned       map[string]bool
}

func newKnowledge(limits thresholds) knowledge {
	return knowledge{limits: limits, writers: map[timeline.Writer]*writerHabits{}, keys: map[string]keyRecord{},
		classes: map[string]class{}, marks: map[string]map[string]int{}, ties: map[string]string{},
		poolTaints: map[poolTaint]int{}, usualInPool: map[string]map[timeline.TaintID]bool{}}
}

// replace swaps one node's contribution for another, either of which may be nil, and reports whether a conclusion changed.
func (k *knowledge) replace(old, next *contribution) bool {
	born, leaky := k.born(), k.leaky()
	k.add(old, -1)
	k.add(next, 1)
	now := k.born()
	changed := (born == nil) != (now == nil) || born != nil && *born != *now || leaky != k.leaky()
	changed = k.conclude(old) || changed
	return k.conclude(next) || changed
}

func (k *knowledge) writer(w timeline.Writer) *writerHabits {
	if k.writers[w] == nil {
		k.writers[w] = &writerHabits{keys: map[string]habit{}, owned: map[string]bool{}}
	}
	return k.writers[w]
}

func (k *knowledge) add(l *contribution, sign int) {
	if l == nil {
		return
	}
	for at, h := range l.habits {
		keys := k.writer(at.writer).keys
		keys[at.key] = keys[at.key].plus(h, sign)
	}
	for w, n := range l.blindWrites {
		k.writer(w).blindWrites += sign * n
	}
	for key, record := range l.keys {
		set(k.keys, key, k.keys[key].plus(record, sign))
	}
	for at, n := range l.marks {
		if k.marks[at.mark] == nil {
			k.marks[at.mark] = map[string]int{}
		}
		set(k.marks[at.mark], at.key, k.marks[at.mark][at.key]+sign*n)
	}
	for _, at := range l.poolTaints {
		set(k.poolTaints, at, k.poolTaints[at]+sign)
	}
	k.bornNotReady += sign * l.bornNotReady
	k.changes += sign * l.changes
	k.unlogged += sign * l.unlogged
}

// conclude works out again all that a contribution bears on.
func (k *knowledge) conclude(l *contribution) (changed bool) {
	if l == nil {
		return false
	}
	review := func(w *writerHabits, key string) {
		changed = set(w.owned, key, w.keys[key].owned(w.blindWrites)) || changed
		set(w.keys, key, w.keys[key])
	}
	for at := range l.habits {
		review(k.writer(at.writer), at.key)
	}
	for name := range l.blindWrites {
		w := k.writer(name)
		for key := range w.keys {
			review(w, key)
		}
	}
	for at := range l.habits {
		if w := k.writers[at.writer]; w != nil && len(w.keys) == 0 && w.blindWrites == 0 {
			delete(k.writers, at.writer)
		}
	}
	for key := range l.keys {
		changed = set(k.classes, key, k.keys[key].class(k.limits)) || changed
	}
	for _, at := range l.poolTaints {
		if k.usualInPool[at.pool] == nil {
			k.usualInPool[at.pool] = map[timeline.TaintID]bool{}
		}
		if changed = set(k.usualInPool[at.pool], at.id, k.poolTaints[at] >= poolPeers) || changed; len(k.usualInPool[at.pool]) == 0 {
			delete(k.usualInPool, at.pool)
		}
	}
	for at := range l.marks {
		changed = set(k.ties, at.mark, majority(k.marks[at.mark])) || changed
	}
	return changed
}

// set stores a value, or deletes the key for a zero one, and reports whether that changed the map.
func set[K, V comparable](m map[K]V, key K, value V) bool {
	var zero V
	changed := m[key] != value
	if value == zero {
		delete(m, key)
	} else {
		m[key] = value
	}
	return changed
}

func majority(votes map[string]int) string {
	total := 0
	for _, n := range votes {
		total += n
	}
	for key, n := range votes {
		if 2*n > total {
			return key
		}
	}
	return ""
}

// leaky reports whether the log lacks writes throughout. Most missing writes hide behind the next
// whole list, so even a small share that shows means many more that do not.
func (k *knowledge) leaky() bool { return k.unlogged >= 3 && 100*k.unlogged >= k.changes }

func (k *knowledge) born() *bool {
	if k.bornNotReady == 0 {
		return nil
	}
	return new(k.bornNotReady > 0)
}
