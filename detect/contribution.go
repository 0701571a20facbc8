package detect

import (
	"slices"
	"time"

	"taintobserver/timeline"
)

// contribution is what one node name teaches about its cluster. It depends on that
// node's facts alone, so it can be replaced when they change.
type contribution struct {
	habits map[habitKey]habit
	// blindWrites counts each writer's writes of taints that had no guard, or an unknown one.
	blindWrites map[timeline.Writer]int
	keys        map[string]keyRecord
	// marks holds the keys that were lifted as each readiness mark was set.
	marks map[markKey]int
	// bornNotReady is the votes for less the votes against.
	bornNotReady int
	// changes counts the writes that changed a list. Of those, unlogged are the ones that the log lacks with no hole or gap to say so.
	changes, unlogged int
	lives             []outline
	summary           NodeSummary
	poolTaints        []poolTaint
	events            map[topic][]peerEvent
}

// keyRecord counts the nodes that got a key, were born with it, and shed it in time.
type keyRecord struct{ got, born, shed int }

func (k keyRecord) plus(o keyRecord, sign int) keyRecord {
	return keyRecord{k.got + sign*o.got, k.born + sign*o.born, k.shed + sign*o.shed}
}

func (k keyRecord) class(limits thresholds) class {
	switch {
	case k.shed < limits.LearnNodes || 100*k.shed < limits.LearnPercent*k.got:
		return ""
	case 2*k.born > k.got:
		return classBootstrap
	}
	return classTransient
}

type markKey struct{ mark, key string }

func newContribution(histories []*timeline.History, config *Config) *contribution {
	l := &contribution{habits: map[habitKey]habit{}, blindWrites: map[timeline.Writer]int{}, keys: map[string]keyRecord{}}
	l.summary = summarize(histories)
	for _, h := range histories {
		t := indexHistory(h)
		shed := l.learnHabits(t, config)
		l.learnKeys(t, shed, config)
		l.learnMarks(t)
		l.learnCordons(indexCordons(h), config)
		l.noteFreedKeys(t, config)
		l.noteBirth(t, config)
		l.noteZone(t)
		l.noteUnreadPatches(t)
		l.changes += len(t.moves)
		l.unlogged += t.unloggedChanges()
		if born := h.BornNotReady; born != nil && *born {
			l.bornNotReady++
		} else if born != nil {
			l.bornNotReady--
		}
		if o, ok := newOutline(t); ok {
			l.lives = append(l.lives, o)
		}
	}
	return l
}

// unloggedChanges counts the signs of a missing write of taints that no hole or gap accounts for.
func (t *historyIndex) unloggedChanges() int {
	// A policy may leave out status writes, and then a skipped version means nothing.
	statusLogged := slices.ContainsFunc(t.Steps, func(s timeline.Step) bool { return s.Fact.Write != nil && s.Fact.Write.Status })
	count := 0
	for i := 1; i < len(t.moves); i++ {
		m := &t.moves[i]
		previous := &t.Steps[m.step-1]
		switch {
		case m.Unsure || m.Fact.Kind == timeline.KindSnapshot || previous.Fact == m.Fact:
		case m.Kind == timeline.StepUnattributed:
			count++
		case statusLogged && m.Guard == timeline.GuardVersion && !m.changesOneKey() &&
			previous.ResourceVersion != 0 && m.Fact.Write.Request.ResourceVersion > previous.ResourceVersion:
			count++
		}
	}
	return count
}

// removal names one taint's removal by its position in moves.
type removal struct {
	index int
	id    timeline.TaintID
}

// learnKeys goes by the first time that the node got each key.
func (l *contribution) learnKeys(t *historyIndex, deliberate map[removal]bool, config *Config) {
	seen := map[string]bool{}
	for _, id := range t.ids {
		if seen[id.Key] || config.catalogue.find(id.Key) != nil {
			continue
		}
		seen[id.Key] = true
		first, record := t.stays(id)[0], keyRecord{got: 1}
		if first.on.Kind == timeline.StepCreated {
			record.born = 1
		}
		if first.on.Kind != timeline.StepBaseline && first.off != nil && deliberate[removal{first.off.index, id}] &&
			first.off.Time.Sub(first.on.Time) <= config.limits.Overdue {
			record.shed = 1
		}
		l.keys[id.Key] = l.keys[id.Key].plus(record, 1)
	}
}

// markingTime is how far apart a controller's lifting of a taint and its mark can be, as parts of one act.
const markingTime = 10 * time.Second

func (l *contribution) learnMarks(t *historyIndex) {
	for _, mark := range t.marks {
		if mark.step.Kind != timeline.StepWritten {
			continue
		}
		var nearest *move
		var key string
		distance := func(m *move) time.Duration { return m.Time.Sub(mark.step.Time).Abs() }
		for i := t.moveAt(mark.step.Time.Add(-markingTime)) + 1; i <= t.moveAt(mark.step.Time.Add(markingTime)); i++ {
			m := &t.moves[i]
			if m.writer == mark.step.Writer() && m.changesOneKey() && m.changes[0].Op == timeline.Removed && (nearest == nil || distance(m) < distance(nearest)) {
				nearest, key = m, m.changes[0].Taint.Key
			}
		}
		if nearest != nil {
			if l.marks == nil {
				l.marks = map[markKey]int{}
			}
			l.marks[markKey{mark.name, key}]++
		}
	}
}
