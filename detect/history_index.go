package detect

import (
	"slices"
	"sort"
	"time"

	"taintobserver/timeline"
)

// LookBack is the furthest that a rule searches for an older list or a read.
const LookBack = 24 * time.Hour

// searchDepth bounds how many older lists are tried for one write, which keeps every rule linear.
const searchDepth = 128

// historyIndex indexes one life of a node. It needs no cluster context, so learning and judging share it.
type historyIndex struct {
	*timeline.History
	// moves are the steps that changed the list, after the one that first showed it.
	moves []move
	// edits holds, for each taint, the positions in moves that changed it.
	edits map[timeline.TaintID][]int
	// ids are the keys of edits, in order of first appearance.
	ids   []timeline.TaintID
	marks []mark
	// reads and writes hold each writer's requests in order of arrival, and are built on first use.
	reads, writes map[timeline.Writer][]*timeline.Fact
	// scratch is reused by each search for an older list.
	scratch []timeline.Change
}

type move struct {
	*timeline.Step
	// index is the position in moves, and step the one in Steps.
	index, step int
	writer      timeline.Writer
	// changes of the first move add the node's first list.
	changes []timeline.Change
	// doubts counts the holes and doubtful steps up to and including this one.
	doubts int
}

// mark is a readiness controller's note that a rule's bootstrap has finished, and the step that first shows it.
type mark struct {
	name string
	step *timeline.Step
}

func (t *historyIndex) noteMarks(s *timeline.Step) {
	if s.Details == nil {
		return
	}
	for _, name := range s.Details.Marks {
		if !slices.ContainsFunc(t.marks, func(m mark) bool { return m.name == name }) {
			t.marks = append(t.marks, mark{name, s})
		}
	}
}

func indexHistory(h *timeline.History) *historyIndex {
	t := &historyIndex{History: h, edits: map[timeline.TaintID][]int{}}
	size := 1
	for i := range h.Steps {
		if h.Steps[i].Changed() {
			size++
		}
	}
	t.moves = make([]move, 0, size)
	// Most moves change one taint, and all share a buffer.
	buffer := make([]timeline.Change, 0, size+size/4+2)
	doubts := 0
	for i := range h.Steps {
		s := &h.Steps[i]
		t.noteMarks(s)
		if s.Unsure || s.Kind == timeline.StepHole || s.Kind == timeline.StepUnattributed {
			doubts++
		}
		first := s.Known && len(t.moves) == 0
		if !first && !s.Changed() {
			continue
		}
		m := move{Step: s, index: len(t.moves), step: i, doubts: doubts, writer: s.Writer()}
		before := s.Before
		if s.Kind == timeline.StepBaseline {
			before, m.writer = nil, timeline.Writer{}
		}
		buffer = timeline.AppendDiff(buffer[len(buffer):], before, s.After)
		m.changes = slices.Clip(buffer)
		for _, c := range m.changes {
			id := c.Taint.ID()
			if t.edits[id] == nil {
				t.ids = append(t.ids, id)
			}
			t.edits[id] = append(t.edits[id], m.index)
		}
		t.moves = append(t.moves, m)
	}
	return t
}

// attributed reports whether the log shows who made the move.
func (m *move) attributed() bool { return m != nil && m.writer != timeline.Writer{} }

func (m *move) change(id timeline.TaintID) (timeline.Change, bool) {
	for _, c := range m.changes {
		if c.Taint.ID() == id {
			return c, true
		}
	}
	return timeline.Change{}, false
}

// guarded reports whether the writer provably could not have undone a change unseen.
func (m *move) guarded() bool {
	return m.Guard == timeline.GuardVersion || m.Guard == timeline.GuardTest || m.Guard == timeline.GuardNeedless
}

// changesOneKey is true also for two effects of one key.
func (m *move) changesOneKey() bool {
	return !slices.ContainsFunc(m.changes, func(c timeline.Change) bool { return c.Taint.Key != m.changes[0].Taint.Key })
}

// setter returns the last move before the given position that changed the taint, or nil.
func (t *historyIndex) setter(id timeline.TaintID, before int) *move {
	edits := t.edits[id]
	if i := sort.SearchInts(edits, before); i > 0 {
		return &t.moves[edits[i-1]]
	}
	return nil
}

// nextEdit returns the first move after the given position that changed the taint, or nil.
func (t *historyIndex) nextEdit(id timeline.TaintID, after int) *move {
	edits := t.edits[id]
	if i := sort.SearchInts(edits, after+1); i < len(edits) {
		return &t.moves[edits[i]]
	}
	return nil
}

// moveAt returns the position of the list that the node had at a time, or -1.
func (t *historyIndex) moveAt(at time.Time) int {
	return sort.Search(len(t.moves), func(i int) bool { return t.moves[i].Time.After(at) }) - 1
}

// stepAt returns the last step at or before a time, or nil.
func (t *historyIndex) stepAt(at time.Time) *timeline.Step {
	if i := t.stepsUpTo(at); i > 0 {
		return &t.Steps[i-1]
	}
	return nil
}

func (t *historyIndex) stepsUpTo(at time.Time) int {
	return sort.Search(len(t.Steps), func(i int) bool { return t.Steps[i].Time.After(at) })
}

// doubtBetween reports whether a write may be missing anywhere from just before one move to another.
func (t *historyIndex) doubtBetween(from, to *move) bool {
	return from.Unsure || from.Kind == timeline.StepUnattributed || to.doubts > from.doubts || t.GapBetween(from.Fact.Received, to.Fact.Completed)
}

// atVersion returns the range of positions, up to latest, whose list the node may have had at a resourceVersion.
// Where responses were logged it is a single one. It is empty if the version is older than the history.
func (t *historyIndex) atVersion(version uint64, latest int) (lo, hi int) {
	hi = latest
	for lo = latest; lo >= max(0, latest-searchDepth); lo-- {
		m := &t.moves[lo]
		var required uint64
		if m.Guard == timeline.GuardVersion && m.Kind == timeline.StepWritten {
			required = m.Fact.Write.Request.ResourceVersion
		}
		switch {
		case m.ResourceVersion > version || m.ResourceVersion == 0 && required >= version:
			hi = lo - 1
		case m.ResourceVersion != 0 || required != 0 || lo == 0:
			return lo, hi
		}
	}
	return lo + 1, hi
}

// stay is one unbroken presence of a taint on the node.
type stay struct {
	taint timeline.Taint
	// off is nil while the taint is still on.
	on, off *move
}

func (t *historyIndex) stays(id timeline.TaintID) []stay {
	stays := make([]stay, 0, (len(t.edits[id])+1)/2)
	for _, at := range t.edits[id] {
		m := &t.moves[at]
		switch c, _ := m.change(id); {
		case c.Op == timeline.Added:
			stays = append(stays, stay{taint: c.Taint, on: m})
		case c.Op == timeline.Removed && len(stays) > 0:
			stays[len(stays)-1].off = m
		}
	}
	return stays
}

// isNewAt reports whether the node is known to have been created at most so long before a move.
func (t *historyIndex) isNewAt(m *move, within time.Duration) bool {
	created := t.createdAt()
	return !created.IsZero() && m.Time.Sub(created) <= within
}

// createdAt falls back on the Node's own creationTimestamp. It is zero if neither is known.
func (t *historyIndex) createdAt() time.Time {
	if last := t.Last(); t.Created.IsZero() && last != nil && last.Details != nil {
		return last.Details.Created
	}
	return t.Created
}

// podsBetween returns the bindings and pods' ends after one time and up to another.
func (t *historyIndex) podsBetween(from, to time.Time) []*timeline.Fact {
	after := func(at time.Time) int {
		return sort.Search(len(t.Pods), func(i int) bool { return t.Pods[i].Completed.After(at) })
	}
	first := after(from)
	return t.Pods[first:max(first, after(to))]
}

func (t *historyIndex) indexRequests() {
	if t.writes != nil {
		return
	}
	t.reads, t.writes = map[timeline.Writer][]*timeline.Fact{}, map[timeline.Writer][]*timeline.Fact{}
	add := func(to map[timeline.Writer][]*timeline.Fact, f *timeline.Fact) {
		w := f.Actor.Writer()
		if list := to[w]; len(list) == 0 || list[len(list)-1] != f {
			to[w] = append(list, f)
		}
	}
	for _, f := range t.Reads {
		add(t.reads, f)
	}
	for _, f := range t.Rejected {
		add(t.writes, f)
	}
	for i := range t.Steps {
		if f := t.Steps[i].Fact; f.Write != nil {
			add(t.writes, f)
		}
	}
	for _, index := range []map[timeline.Writer][]*timeline.Fact{t.reads, t.writes} {
		for _, list := range index {
			slices.SortStableFunc(list, func(a, b *timeline.Fact) int { return a.Received.Compare(b.Received) })
		}
	}
}

// splitAt divides requests into those that arrived before a time, and the rest.
func splitAt(requests []*timeline.Fact, at time.Time) (before, rest []*timeline.Fact) {
	i := sort.Search(len(requests), func(i int) bool { return !requests[i].Received.Before(at) })
	return requests[:i], requests[i:]
}

// writesAround returns the writes, accepted or not, that f's writer sent before f, and from f on.
func (t *historyIndex) writesAround(f *timeline.Fact) (before, rest []*timeline.Fact) {
	t.indexRequests()
	return splitAt(t.writes[f.Actor.Writer()], f.Received)
}

// lastRead returns the writer's last GET before its write, and whether no other write of its own came between.
func (t *historyIndex) lastRead(write *timeline.Fact) (read *timeline.Fact, unused bool) {
	t.indexRequests()
	reads, _ := splitAt(t.reads[write.Actor.Writer()], write.Received)
	if len(reads) == 0 || write.Received.Sub(reads[len(reads)-1].Received) > LookBack {
		return nil, false
	}
	read = reads[len(reads)-1]
	earlier, _ := t.writesAround(write)
	return read, len(earlier) == 0 || earlier[len(earlier)-1].Received.Before(read.Received)
}

// seenBy returns the range of positions whose list a read may have returned. It is empty if the read is older than the history.
func (t *historyIndex) seenBy(read *timeline.Fact, latest int) (lo, hi int) {
	if read.State != nil && read.State.ResourceVersion != 0 {
		return t.atVersion(read.State.ResourceVersion, latest)
	}
	lo = min(t.moveAt(read.Received), latest)
	for hi = lo; hi < latest && hi-lo < searchDepth && t.moves[hi+1].Fact.Received.Before(read.Completed); {
		hi++
	}
	return max(lo, 0), hi
}
