package detect

import (
	"slices"
	"time"

	"taintobserver/timeline"
)

// This file learns, from one node's history, which keys each writer changes on purpose.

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
	// likely are those of the open ones that only a list older than the log could have made. They count as meant on their own node.
	likely int
}

func (h habit) plus(o habit, sign int) habit {
	return habit{h.meant + sign*o.meant, h.open + sign*o.open, h.alone + sign*o.alone, h.stale + sign*o.stale, h.likely + sign*o.likely}
}

// owned decides whether the writer changes the key on purpose. A real operator
// can clobber one key on a quarter of all nodes, so frequent means most of what the writer does.
func (h habit) owned(blindWrites int) bool {
	const fewAlone, fewMixed = 3, 5
	return h.meant > 0 ||
		h.alone >= fewAlone && 5*h.alone >= 4*(h.open+h.stale) && 10*h.alone >= blindWrites ||
		h.open >= fewMixed && h.open >= 4*h.stale && 5*h.open >= 2*blindWrites
}

// learnHabits returns the removals that look deliberate.
func (l *contribution) learnHabits(t *historyIndex, config *Config) map[removal]bool {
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
func (t *historyIndex) weigher(m *move, had map[timeline.Taint]bool, config *Config) func(timeline.Change) habit {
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
			case again.baseUnknown:
				return unproven(c, m.changesOneKey())
			case slices.Contains(wiped, c):
				return unproven(c, true)
			}
			return habit{meant: 1}
		}
	}
	// No list in the log explains such a change. One from before the log, or from where events are missing, still may.
	unexplained := habit{meant: 1}
	if first := &t.moves[0]; first.Kind != timeline.StepCreated && m.Time.Sub(first.Time) < LookBack || m.doubts > 0 {
		unexplained = habit{open: 1, alone: rank(m.changesOneKey(), true), likely: 1}
	}
	return func(c timeline.Change) habit {
		switch {
		case stripsTime(c):
			return habit{}
		case c.Op != timeline.Removed && !had[c.Taint]:
			return unexplained
		case m.Mechanism == timeline.ByForcedApply && len(m.Sent) > 0 && t.repeatsApply(m) != nil:
			return habit{stale: 1}
		case m.Mechanism == timeline.ByIndex:
			if h, told := t.weighByIndex(m, c); told && h.meant > 0 {
				return unexplained
			} else if told {
				return h
			}
		case c.Op == timeline.Removed && t.alwaysHad(m, c.Taint.ID(), quiet) && (m.Mechanism != timeline.ByForcedApply || len(m.Sent) == 0):
			return unexplained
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
func (t *historyIndex) weighByIndex(m *move, c timeline.Change) (h habit, told bool) {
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
func (t *historyIndex) alwaysHad(m *move, id timeline.TaintID, staleAtMost time.Duration) bool {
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
