package detect

import (
	"slices"

	"taintobserver/timeline"
)

// LostUpdate is a change of one taint that a write made without meaning to.
// Removing another's taint is normal, and so is an unguarded write, so neither
// is enough. The guard, an older list that explains the write, the writer's last
// read, its habitual keys and the victim's reaction are weighed together.
const LostUpdate Kind = "lost-update"

var lostUpdateRule = Rule{
	Kind: LostUpdate, Title: "Lost update",
	Help:  "A write removed, brought back or changed a taint or a cordon without meaning to.",
	Needs: []Need{NeedsNodeBodies},
	find:  findLostUpdates, alertsFrom: Critical,
}

func findLostUpdates(j *judge) {
	for i := 1; i < len(j.moves); i++ {
		m := &j.moves[i]
		if m.Kind != timeline.StepWritten || m.Webhook != "" {
			continue
		}
		if found, told := j.typedListLosses(m); told {
			for _, l := range found {
				j.reportLoss(m, l)
			}
			continue
		}
		var found []loss
		switch {
		case m.Guard == timeline.GuardNeedless:
		case m.guarded():
			found = j.guardedLosses(m)
		case m.Mechanism == timeline.ByIndex:
			found = j.indexLosses(m)
		default:
			found = j.wholeListLosses(m)
		}
		for _, l := range found {
			if l, stands := j.afterOwnChange(m, l); stands {
				j.reportLoss(m, l)
			}
		}
	}
	j.findWebhookDrops()
	findLostCordons(j)
}

// loss is one taint's lost update, before it is worded.
type loss struct {
	timeline.Change
	cause Cause
	// base is the older list that explains the write, or nil.
	base *move
	// read is the writer's GET of base. earlier is its refused attempt, or its earlier apply.
	read, earlier *timeline.Fact
	// doubt says why the log leaves another fair reading. It is empty if it leaves none.
	doubt string
}

const (
	mayBeDeliberate = "The write changed nothing else, so it may have been meant."
	habitsUnknown   = "The log does not show which keys this writer usually edits, so the change may have been meant."
)

func losses(changes []timeline.Change, template loss) []loss {
	found := make([]loss, len(changes))
	for i, c := range changes {
		found[i] = template
		found[i].Change = c
	}
	return found
}

// afterOwnChange weighs a loss whose victim is the writer itself. If it meant that earlier
// change, the key is its own. Otherwise this loss is no surer than that one.
func (j *judge) afterOwnChange(m *move, l loss) (_ loss, stands bool) {
	id := l.Taint.ID()
	if j.setByOther(m, id) {
		return l, true
	}
	earlier := j.losses[removal{j.setter(id, m.index).index, id}]
	if earlier != nil && earlier.Confidence != High && l.doubt == "" {
		l.doubt = "It undoes the writer's own earlier change, which may have been meant."
	}
	return l, earlier != nil
}

// foreign returns the changes that touch keys which m's writer does not edit on purpose.
func (j *judge) foreign(m *move, changes []timeline.Change) []timeline.Change {
	return filter(changes, func(c timeline.Change) bool { return !j.owns(m.writer, c.Taint.Key) })
}

// guardedLosses knows two ways to get past a guard: a retry that renews only the version, and a list built from nothing.
func (j *judge) guardedLosses(m *move) []loss {
	if again, ok := j.staleRetry(m, j.limits.EpisodeQuiet); ok {
		l := loss{cause: StaleRetry, base: again.base, earlier: again.refused}
		if !again.exact {
			l.doubt = "Without responses in the log, it is not certain which list the refused version had."
		}
		edit := editFrom(again.base.After, m.Sent)
		return losses(filter(j.foreign(m, m.reverted(again.base.After)), func(c timeline.Change) bool {
			// A writer that handles one effect of a key would rebuild the same list for another.
			return !slices.ContainsFunc(edit, func(e timeline.Change) bool { return e.Taint.Key == c.Taint.Key })
		}), l)
	}
	wiped := j.wiped(m, func(key string) bool { return j.owns(m.writer, key) })
	return losses(wiped, loss{cause: OwnTaintsOnly, doubt: "The write was guarded, so the writer saw what it replaced and may have meant it."})
}

// indexLosses looks for an older list in which the same position held another taint.
func (j *judge) indexLosses(m *move) []loss {
	foreign := j.foreign(m, m.changes)
	if read, unused := j.lastRead(m.Fact); unused {
		lo, hi := j.seenBy(read, m.index-1)
		for i := hi; i >= lo && hi < m.index-1; i-- {
			base := &j.moves[i]
			hit, meant := m.misfired(base)
			if len(hit) == 0 {
				return nil
			}
			// A read that would have hit a stranger's taint, by a write that hit the writer's own, is not the read behind it.
			if len(foreign) > 0 || len(j.foreign(m, meant)) == 0 {
				return losses(hit, loss{cause: ShiftedIndex, base: base, read: read})
			}
		}
		if lo == m.index-1 && !read.Cached && (m.writer.IsKubectl() || !j.ownsAny(m.writer, m.Before)) {
			return nil
		}
	}
	if len(foreign) == 0 {
		return nil
	}
	for i := m.index - 2; i >= j.oldestBase(m, LookBack); i-- {
		base := &j.moves[i]
		if hit, meant := m.misfired(base); len(hit) > 0 && len(meant) > 0 && len(j.foreign(m, meant)) == 0 {
			return j.unlessReadAfter(m, losses(j.foreign(m, hit), loss{cause: ShiftedIndex, base: base}))
		}
	}
	return nil
}

func (j *judge) ownsAny(w timeline.Writer, taints timeline.Taints) bool {
	return slices.ContainsFunc(taints, func(t timeline.Taint) bool { return j.owns(w, t.Key) })
}

// unlessReadAfter clears a writer whose unused read returned the very list that it then edited by position.
func (j *judge) unlessReadAfter(m *move, found []loss) []loss {
	if read, unused := j.lastRead(m.Fact); unused && readAfter(read, &j.moves[m.index-1]) {
		return nil
	}
	return found
}

func (j *judge) wholeListLosses(m *move) []loss {
	if m.changesOneKey() && j.owns(m.writer, m.changes[0].Taint.Key) {
		return nil
	}
	found := j.fixedApplyLosses(m)
	if found == nil {
		found = j.staleListLosses(m)
	}
	for _, c := range m.changes {
		explained := slices.ContainsFunc(found, func(l loss) bool { return l.Change == c })
		if stripsTime(c) && !explained && m.Guard == timeline.GuardNone && j.setByOther(m, c.Taint.ID()) && !j.owns(m.writer, c.Taint.Key) {
			found = append(found, loss{Change: c, cause: StrippedTime, doubt: "Only timeAdded changed, which shows a careless copy but not a race."})
		}
	}
	return found
}

// fixedApplyLosses covers a manager that forces the same list, of its own taints, on whatever the node has.
func (j *judge) fixedApplyLosses(m *move) []loss {
	if m.Mechanism != timeline.ByForcedApply {
		return nil
	}
	l := loss{cause: ForcedApply, earlier: j.repeatsApply(m)}
	ownList := all(m.Sent, func(t timeline.Taint) bool { return j.owns(m.writer, t.Key) || !m.Before.Has(t.ID()) })
	switch {
	case l.earlier != nil && len(m.Sent) > 0:
	case l.earlier == nil && (len(m.Sent) == 0 || !ownList):
		return nil
	case m.changesOneKey() && !j.restored(m, m.changes):
		l.doubt = mayBeDeliberate
	case m.writer.IsKubectl():
		l.doubt = "A person ran this apply, and may have meant to replace the list."
	}
	if l.earlier != nil {
		l.base = j.closest(j.oldestBase(m, LookBack), m.index-2, m.Sent, func(_ *move, edit []timeline.Change) bool { return len(edit) == 0 })
	}
	return losses(filter(j.foreign(m, m.changes), func(c timeline.Change) bool {
		return !stripsTime(c) && j.setByOther(m, c.Taint.ID()) && (c.Op == timeline.Removed || l.earlier != nil && j.setter(c.Taint.ID(), m.index) != nil)
	}), l)
}

// restored reports whether a victim put back one of the changes, and meant to.
func (j *judge) restored(m *move, changes []timeline.Change) bool {
	return slices.ContainsFunc(changes, func(c timeline.Change) bool {
		next := j.restorer(m, c, j.limits.EpisodeQuiet)
		return next != nil && (next.guarded() || next.writer.IsKubectl() || j.owns(next.writer, c.Taint.Key))
	})
}

// staleListLosses explains the written list as an earlier state of the node plus the writer's own edit.
func (j *judge) staleListLosses(m *move) []loss {
	l := loss{cause: StaleList}
	if m.Mechanism == timeline.ByPut {
		l.cause = UnversionedPut
	}
	read, unused := j.lastRead(m.Fact)
	listing, lone := j.listingBehind(m, read)
	if listing != nil {
		read, unused = listing, true
	}
	if unused {
		if l.base = j.baseFromRead(m, read); l.base != nil {
			l.read = read
		}
	}
	if l.base == nil {
		l.base = j.baseFromHabits(m, read)
	}
	if l.base == nil {
		return j.unseenIndexLosses(m)
	}

	reverted := m.reverted(l.base.After)
	missed := func(c timeline.Change) bool {
		return l.read != nil && readBefore(l.read, j.setter(c.Taint.ID(), m.index))
	}
	seen := func(c timeline.Change) bool { return read != nil && readAfter(read, j.setter(c.Taint.ID(), m.index)) }
	lost := filter(reverted, func(c timeline.Change) bool {
		if !j.owns(m.writer, c.Taint.Key) {
			return !m.writer.IsKubectl() || !seen(c)
		}
		// A key of its own is lost only by a write about another, and only with a sign that says so.
		aboutAnother := slices.ContainsFunc(m.changes, func(e timeline.Change) bool {
			return !slices.Contains(reverted, e) && !stripsTime(e) && e.Taint.ID() != c.Taint.ID()
		})
		// The node controller puts a condition taint right whoever changed it, which says nothing against another owner.
		reacted := j.classOf(c.Taint.Key) != classCondition && j.restored(m, []timeline.Change{c})
		return aboutAnother && j.setByOther(m, c.Taint.ID()) && !seen(c) && (missed(c) || reacted)
	})
	// A controller's other workers read too, so a later read clears it only when the write does nothing else.
	onlyRemoves := len(lost) == len(m.changes) && all(lost, func(c timeline.Change) bool { return c.Op == timeline.Removed })
	if (m.changesOneKey() || onlyRemoves) && all(lost, seen) {
		return nil
	}

	switch {
	case m.Guard == timeline.GuardUnknown:
		l.doubt = "The request body was not logged, so the write is judged by the keys that this writer usually edits."
	case lone:
		l.doubt = "It patched no other node after its LIST, so the log does not prove that it worked from that LIST."
	case slices.ContainsFunc(lost, missed) && (!m.changesOneKey() || m.Time.Sub(l.read.Completed) <= j.limits.EpisodeQuiet):
	case m.writer.IsKubectl():
		l.doubt = "kubectl reads the node just before it writes, but the log does not prove that this read came first."
	case j.restored(m, lost):
	case m.changesOneKey() && !j.carriedBack(m):
		l.doubt = mayBeDeliberate
	case !j.habitsKnown(m.writer):
		l.doubt = habitsUnknown
	}
	return losses(lost, l)
}

// carriedBack reports whether a write of one key bears the marks of a copy, and not of a decision: it brought back
// an old timeAdded, or the writer sent the same list, unguarded, once before.
func (j *judge) carriedBack(m *move) bool {
	if c := m.changes[0]; c.Op == timeline.Removed || !c.Taint.TimeAdded.IsZero() {
		return c.Op != timeline.Removed
	}
	return j.previousList(m, func(r *timeline.Request) bool { return r.ResourceVersion == 0 }) != nil
}

// baseFromRead returns the list that the writer's read returned, if the write can have come from it.
func (j *judge) baseFromRead(m *move, read *timeline.Fact) *move {
	lo, hi := j.seenBy(read, m.index-1)
	return j.closest(lo, min(hi, m.index-2), m.After, func(base *move, edit []timeline.Change) bool {
		return j.couldEdit(m, edit) && len(m.reverted(base.After)) > 0
	})
}

// couldEdit rejects an edit that repeats another writer's later change, since that shows a newer source.
// kubectl sends the list only when it has edited it.
func (j *judge) couldEdit(m *move, edit []timeline.Change) bool {
	if len(edit) == 0 {
		return !m.writer.IsKubectl() || m.Mechanism == timeline.ByPut
	}
	return all(edit, func(e timeline.Change) bool {
		_, changed := m.change(e.Taint.ID())
		return changed || j.owns(m.writer, e.Taint.Key)
	})
}

func (j *judge) baseFromHabits(m *move, read *timeline.Fact) *move {
	if m.writer.IsKubectl() {
		if read != nil || m.Guard == timeline.GuardUnknown {
			return nil
		}
		return j.closest(j.oldestBase(m, j.limits.KubectlRead), m.index-2, m.After, func(base *move, edit []timeline.Change) bool {
			return j.couldEdit(m, edit) && len(m.reverted(base.After)) > 0
		})
	}
	if m.Guard == timeline.GuardUnknown && !j.habitsKnown(m.writer) {
		return nil
	}
	own := func(c timeline.Change) bool { return j.owns(m.writer, c.Taint.Key) }
	onlyOwn := all(m.changes, func(c timeline.Change) bool { return stripsTime(c) || own(c) })
	return j.closest(j.oldestBase(m, LookBack), m.index-2, m.After, func(_ *move, edit []timeline.Change) bool {
		return all(edit, own) && (!onlyOwn || len(edit) > 0 && len(edit) < len(m.changes))
	})
}

// unseenIndexLosses covers a log without request bodies for JSON patches, such as GKE's: the
// writer removed one taint of a stranger's while one of its own stayed.
func (j *judge) unseenIndexLosses(m *move) []loss {
	if m.Guard != timeline.GuardUnknown || len(m.changes) != 1 || m.changes[0].Op != timeline.Removed || !j.ownsAny(m.writer, m.After) {
		return nil
	}
	at := slices.Index(m.Before, m.changes[0].Taint)
	for i := m.index - 2; i >= j.oldestBase(m, j.limits.EpisodeQuiet); i-- {
		if base := &j.moves[i]; at < len(base.After) && j.owns(m.writer, base.After[at].Key) && m.After.Has(base.After[at].ID()) {
			return losses(m.changes, loss{cause: ShiftedIndex, base: base,
				doubt: "The request body was not logged, so the removal by position is inferred."})
		}
	}
	return nil
}
