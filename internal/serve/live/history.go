package live

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"taintobserver/detect"
	"taintobserver/internal/present/report"
	"taintobserver/store"
	"taintobserver/timeline"
)

const (
	// window is how much of a node's history is judged: an hour in which findings may still change, and the look-back before it.
	window       = time.Hour + detect.LookBack
	compactEvery = time.Hour
	// thawMargin is how far from a late fact frozen findings may change.
	thawMargin = time.Hour

	carriedPrefix = "carried-state-"
)

// node is one node name, loaded for judging.
type node struct {
	*tracked
	// record is being brought up to date, and before is as it was stored.
	record, before store.Node
	stored         []store.Fact
	// facts are the stored ones and the carried ones.
	facts []*timeline.Fact
	// wholeAfter is the log time after which nothing has been dropped from the history.
	wholeAfter time.Time
	// frozen is the log time up to which findings may not change, except within thawed.
	frozen time.Time
	thawed span
}

// readFrom goes back past the horizon if facts have come for that time, as in a backfill.
func (n *node) readFrom() time.Time {
	if !n.late.from.IsZero() && !n.late.from.After(n.record.Frozen) {
		return time.Time{}
	}
	return n.record.Horizon.UTC()
}

// assemble joins the stored facts with what the record carries.
// capped means that the store may have evicted facts before they were judged.
func (n *node) assemble(watermark time.Time, capped bool) {
	slices.SortFunc(n.stored, func(a, b store.Fact) int { return a.Completed.Compare(b.Completed) })
	evicted := n.record.Anchor != nil && !slices.ContainsFunc(n.stored, func(f store.Fact) bool {
		id := f.ID()
		return bytes.Equal(id[:], n.record.Anchor)
	})
	if capped && !n.arrived.IsZero() && !slices.ContainsFunc(n.stored, func(f store.Fact) bool { return !f.Arrived.After(n.arrived) }) {
		evicted = true
		n.record.Heard = later(n.record.Heard, n.next)
		n.record.Past.Gaps++
	}
	if evicted {
		n.bridgeEviction()
	}
	n.wholeAfter = n.readFrom()
	whole := n.wholeAfter.IsZero() && !n.record.Horizon.IsZero()
	for _, f := range n.record.Carried {
		if !whole || f.Kind != timeline.KindGap {
			n.facts = append(n.facts, f)
		}
	}
	for _, f := range n.stored {
		n.facts = append(n.facts, f.Fact)
	}
	if len(n.record.Carried) > 0 && len(n.stored) > 0 && (whole || n.record.Horizon.IsZero()) {
		n.wholeAfter = n.stored[0].Completed.Add(-time.Microsecond)
	} else if len(n.stored) == 0 {
		n.wholeAfter = watermark
	}
	// The cluster's context, too, reaches back only so far.
	n.frozen = later(n.record.Frozen, earlier(n.record.Judged, watermark.Add(-detect.LookBack)))
	if !n.late.from.IsZero() {
		n.thawed = span{n.late.from.Add(-thawMargin), n.late.to.Add(thawMargin)}
	}
}

// bridgeEviction freezes what was judged from facts that the store has since given up, and keeps the node's last state.
func (n *node) bridgeEviction() {
	r := &n.record
	r.Frozen = later(r.Frozen, r.Judged)
	resumes := r.Heard
	if len(n.stored) > 0 && (r.Heard.After(n.before.Heard) || !n.stored[0].Completed.After(r.Heard)) {
		resumes = n.stored[0].Received
	}
	if r.State != nil && (len(n.stored) == 0 || n.stored[0].Completed.After(r.State.Completed)) {
		r.Carried = append(slices.DeleteFunc(slices.Clone(r.Carried), isCarriedState), r.State)
		r.Past.NodeWrites, r.Past.NodeWritesWithoutBody = r.Coverage.NodeWrites, r.Coverage.NodeWritesWithoutBody
	}
	r.Carried = n.fenced(r.Carried, resumes)
}

func isCarriedState(f *timeline.Fact) bool {
	return f.Kind == timeline.KindSnapshot && strings.HasPrefix(f.AuditID, carriedPrefix)
}

// fenced marks the stretch from the first carried fact to the given time as a gap,
// since the writes between such facts are missing, and each could pass for a clobber.
func (n *node) fenced(carried []*timeline.Fact, until time.Time) []*timeline.Fact {
	carried = slices.DeleteFunc(slices.Clone(carried), func(f *timeline.Fact) bool { return f.Kind == timeline.KindGap })
	from := until
	for _, f := range carried {
		from = earlier(from, f.Received)
	}
	gap := newGap(n.record.Cluster, from, until.Add(-time.Microsecond), "older facts are no longer kept")
	if gap.Node = n.record.Name; from.Equal(until) {
		// Even with nothing carried, the record must show that the history was cut.
		gap.Received = gap.Completed
	}
	return append(carried, gap)
}

// anchor names the first to arrive of the facts that the next judging will load and that only eviction removes.
func (n *node) anchor() []byte {
	var first *store.Fact
	for i, f := range n.stored {
		if !store.IsContext(f.Kind) && f.Completed.After(n.record.Horizon) && (first == nil || f.Arrived.Before(first.Arrived)) {
			first = &n.stored[i]
		}
	}
	if first == nil {
		return nil
	}
	id := first.ID()
	return id[:]
}

// describe brings the record's figures up to date.
func (n *node) describe(verdict detect.Verdict, watermark time.Time) {
	r := &n.record
	if len(n.stored) > 0 {
		r.Heard = later(r.Heard, n.stored[len(n.stored)-1].Completed)
	}
	r.Writers, r.Gone = verdict.Writers, watermark.Sub(r.Heard) > unheardOf
	r.Coverage = addCoverage(r.Past, coverageOf(n.storedBetween(r.Horizon, r.Heard), verdict.Histories), 1)
	if len(verdict.Histories) > 0 {
		last := verdict.Histories[len(verdict.Histories)-1]
		r.Gone = r.Gone || !last.Deleted.IsZero() && !last.Deleted.After(watermark)
		r.State = stateAt(last, r.Heard)
	}
	// Rejections and reads alone, as of a mistyped name, make no living node.
	stateless := !slices.ContainsFunc(verdict.Histories, func(h *timeline.History) bool { return len(h.Steps) > 0 })
	r.Gone = r.Gone || stateless && (len(n.stored) == 0 || watermark.Sub(r.Heard) > window)
}

func (n *node) storedBetween(after, through time.Time) []*timeline.Fact {
	var facts []*timeline.Fact
	for _, f := range n.stored {
		if f.Completed.After(after) && !f.Completed.After(through) {
			facts = append(facts, f.Fact)
		}
	}
	return withoutFinished(facts)
}

// withoutFinished drops pending writes whose completion is there.
func withoutFinished(facts []*timeline.Fact) []*timeline.Fact {
	type request struct {
		auditID  string
		received int64
	}
	finished := map[request]bool{}
	for _, f := range facts {
		if f.Write != nil && !f.Write.Pending() {
			finished[request{f.AuditID, f.Received.UnixMicro()}] = true
		}
	}
	return slices.DeleteFunc(facts, func(f *timeline.Fact) bool {
		return f.Write.Pending() && finished[request{f.AuditID, f.Received.UnixMicro()}]
	})
}

func coverageOf(facts []*timeline.Fact, histories []*timeline.History) store.Coverage {
	c := report.NodeCounts(facts, histories)
	return store.Coverage{
		Nodes: c.Nodes, NodesWithUnknownTaints: c.NodesWithUnknownTaints,
		NodeWrites: c.NodeWrites, NodeWritesWithoutBody: c.NodeWritesWithoutBody, Holes: c.Holes, Gaps: c.Gaps,
	}
}

// stateAt returns a snapshot of a node that was alive and known at a time, or nil.
func stateAt(h *timeline.History, at time.Time) *timeline.Fact {
	i := len(h.Steps) - 1
	for i >= 0 && h.Steps[i].Time.After(at) {
		i--
	}
	if i < 0 || !h.Deleted.IsZero() && !h.Deleted.After(at) {
		return nil
	}
	step := &h.Steps[i]
	if !step.Known || step.Kind == timeline.StepHole {
		return nil
	}
	return &timeline.Fact{
		Kind: timeline.KindSnapshot, Cluster: h.Cluster, Node: h.Node, Received: at, Completed: at,
		AuditID: carriedPrefix + at.UTC().Format("20060102T150405.000000Z"),
		State:   &timeline.NodeState{UID: h.UID, ResourceVersion: step.ResourceVersion, Taints: step.After, Details: cmp.Or(step.Details, &timeline.NodeDetails{})},
	}
}

// compact replaces the facts before the window by the node's state at its start, and those that open findings cite.
func (n *node) compact(histories []*timeline.History, findings []store.Finding, watermark time.Time) {
	// Whole hours keep the horizons of a cluster's nodes few, and so the queries for them.
	r, horizon := &n.record, watermark.Add(-window).Truncate(compactEvery).UTC()
	if horizon = later(horizon, r.Horizon); len(n.stored) == 0 || n.stored[0].Completed.After(horizon) {
		return
	}
	var carried []*timeline.Fact
	seen := map[timeline.FactID]bool{}
	for _, f := range findings {
		for _, cited := range f.Cited {
			if f.Status == detect.Open && !cited.Completed.After(horizon) && !seen[cited.ID()] {
				carried, seen[cited.ID()] = append(carried, cited), true
			}
		}
	}
	for _, h := range histories {
		if state := stateAt(h, horizon); state != nil && !seen[state.ID()] {
			carried = append(carried, state)
		}
	}
	dropped := coverageOf(n.storedBetween(r.Horizon, horizon), nil)
	r.Past.NodeWrites += dropped.NodeWrites
	r.Past.NodeWritesWithoutBody += dropped.NodeWritesWithoutBody
	r.Carried, r.Horizon, r.Frozen = n.fenced(carried, horizon), horizon, later(r.Frozen, horizon.Add(detect.LookBack))
}

// taintChanges lists what happened to each taint after a time.
func taintChanges(histories []*timeline.History, after time.Time) []store.TaintChange {
	var rows []store.TaintChange
	for _, h := range histories {
		known := false
		for i := range h.Steps {
			step := &h.Steps[i]
			changes := step.Changes()
			switch {
			case step.Kind == timeline.StepDeleted:
				changes = timeline.Diff(step.Before, nil)
			case step.Known && !known && step.Kind == timeline.StepBaseline:
				changes = timeline.Diff(nil, step.After)
			}
			if known = known || step.Known; !step.Time.After(after) || isCarriedState(step.Fact) {
				continue
			}
			row := store.TaintChange{
				Step: step.Kind, Time: step.Time, NodeUID: h.UID, AuditID: step.Fact.AuditID, ResourceVersion: step.ResourceVersion,
				Mechanism: step.Mechanism, Guard: step.Guard, NodeCreated: h.Created,
			}
			if row.NodeCreated.IsZero() && step.Details != nil {
				row.NodeCreated = step.Details.Created
			}
			if writer := step.Writer(); writer != (timeline.Writer{}) {
				row.Writer, row.User, row.UserAgent = writer.Name(), step.Fact.Actor.User, step.Fact.Actor.UserAgent
			}
			for _, row.Change = range changes {
				rows = append(rows, row)
			}
		}
	}
	return rows
}
