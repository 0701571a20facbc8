package detect

import (
	"slices"
	"time"

	"taintobserver/timeline"
)

// lesson is what one node name teaches about its cluster. It depends on that
// node's facts alone, so it can be replaced when they change.
type lesson struct {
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
}

type habitKey struct {
	writer timeline.Writer
	key    string
}

// habit counts a writer's changes of one key.
type habit struct {
	// meant are changes that no stale list could have made.
	meant int
	// open are those that may be either; alone are those of them that changed no other key.
	open, alone int
	// stale are those with a sign of a clobber.
	stale int
}

func (h habit) plus(o habit, sign int) habit {
	return habit{h.meant + sign*o.meant, h.open + sign*o.open, h.alone + sign*o.alone, h.stale + sign*o.stale}
}

// owned decides whether the writer changes the key on purpose. A real operator
// can clobber one key on a quarter of all nodes, so frequent means most of what the writer does.
func (h habit) owned(blindWrites int) bool {
	const fewAlone, fewMixed = 3, 5
	return h.meant > 0 ||
		h.alone >= fewAlone && 5*h.alone >= 4*(h.open+h.stale) && 10*h.alone >= blindWrites ||
		h.open >= fewMixed && h.open >= 4*h.stale && 5*h.open >= 2*blindWrites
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

func newLesson(histories []*timeline.History, config *Config) *lesson {
	l := &lesson{habits: map[habitKey]habit{}, blindWrites: map[timeline.Writer]int{}, keys: map[string]keyRecord{}}
	l.summary = summarize(histories)
	for _, h := range histories {
		t := newTrack(h)
		shed := l.learnHabits(t, config)
		l.learnKeys(t, shed, config)
		l.learnMarks(t)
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
func (t *track) unloggedChanges() int {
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

// learnHabits returns the removals that look deliberate.
func (l *lesson) learnHabits(t *track, config *Config) map[removal]bool {
	for i := range t.Steps {
		if s := &t.Steps[i]; s.Kind == timeline.StepWritten && (s.Guard == timeline.GuardNone || s.Guard == timeline.GuardUnknown && s.Changed()) {
			l.blindWrites[s.Writer()]++
		}
	}
	deliberate := map[removal]bool{}
	had := map[timeline.Taint]bool{}
	for i := range t.moves {
		m := &t.moves[i]
		if m.Kind == timeline.StepWritten && !m.Unsure && m.Webhook == "" {
			weigh := t.weigher(m, had, config)
			for _, c := range m.changes {
				h, key := weigh(c), habitKey{m.writer, c.Taint.Key}
				l.habits[key] = l.habits[key].plus(h, 1)
				if c.Op == timeline.Removed && (h.meant > 0 || h.alone > 0 || !t.setByOther(m, c.Taint.ID())) {
					deliberate[removal{i, c.Taint.ID()}] = true
				}
			}
		}
		for _, c := range m.changes {
			if c.Op != timeline.Removed {
				had[c.Taint] = true
				c.Taint.TimeAdded = time.Time{}
				had[c.Taint] = true
			}
		}
	}
	return deliberate
}

// weigher returns a function that counts one change of m as meant, open or stale.
func (t *track) weigher(m *move, had map[timeline.Taint]bool, config *Config) func(timeline.Change) habit {
	quiet := config.limits.EpisodeQuiet
	unproven := func(c timeline.Change, alone bool) habit {
		switch {
		case t.restorer(m, c, quiet) != nil:
			return habit{stale: 1}
		case alone:
			return habit{open: 1, alone: 1}
		}
		return habit{open: 1}
	}
	if m.guarded() {
		again, retried := t.staleRetry(m, quiet)
		wiped := t.wiped(m, func(string) bool { return false })
		return func(c timeline.Change) habit {
			switch {
			case retried && reverts(c, again.base.After):
				return habit{stale: 1}
			case slices.Contains(wiped, c):
				return unproven(c, true)
			}
			return habit{meant: 1}
		}
	}
	return func(c timeline.Change) habit {
		switch {
		case stripsTime(c):
			return habit{}
		case c.Op != timeline.Removed && !had[c.Taint]:
			return habit{meant: 1}
		case m.Mechanism == timeline.ByForcedApply && len(m.Sent) > 0 && t.repeatsApply(m) != nil:
			return habit{stale: 1}
		case m.Mechanism == timeline.ByIndex:
			if h, told := t.weighByIndex(m, c); told {
				return h
			}
		case c.Op == timeline.Removed && t.alwaysHad(m, c.Taint.ID(), quiet) && (m.Mechanism != timeline.ByForcedApply || len(m.Sent) == 0):
			return habit{meant: 1}
		default:
			victim := t.setter(c.Taint.ID(), m.index)
			if read, unused := t.lastRead(m.Fact); unused && victim != nil && readBefore(read, victim) {
				return habit{stale: 1}
			}
		}
		return unproven(c, m.changesOneKey())
	}
}

// weighByIndex tells what an edit by position meant, from the writer's read or because the position never shifted.
func (t *track) weighByIndex(m *move, c timeline.Change) (h habit, told bool) {
	lo, hi := t.oldestBase(m, LookBack), m.index-1
	read, unused := t.lastRead(m.Fact)
	if unused {
		lo, hi = t.seenBy(read, m.index-1)
	}
	for i := lo; i <= hi; i++ {
		if hit, _ := m.misfired(&t.moves[i]); slices.Contains(hit, c) {
			return habit{stale: 1}, unused
		}
	}
	return habit{meant: 1}, lo <= hi
}

// alwaysHad reports whether no list that m's writer could have held lacks the taint.
func (t *track) alwaysHad(m *move, id timeline.TaintID, staleAtMost time.Duration) bool {
	first := &t.moves[0]
	if t.edits[id][0] != 0 || first.Kind != timeline.StepCreated && m.Time.Sub(first.Time) < staleAtMost {
		return false
	}
	for _, at := range t.edits[id] {
		if !t.moves[at].After.Has(id) {
			return at == m.index
		}
	}
	return false
}

// learnKeys goes by the first time that the node got each key.
func (l *lesson) learnKeys(t *track, deliberate map[removal]bool, config *Config) {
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

func (l *lesson) learnMarks(t *track) {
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
