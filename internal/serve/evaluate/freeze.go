package evaluate

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"taintobserver/detect"
	"taintobserver/internal/serve/intake"
	"taintobserver/internal/serve/internal/times"
	"taintobserver/store"
	"taintobserver/timeline"
)

const (
	// Window is how much of a node's history is judged: an hour in which findings may still change, and the look-back before it.
	Window = time.Hour + detect.LookBack
	// FreezeEvery is the step in which a horizon moves. Whole hours keep the horizons of a cluster's nodes few, and so the queries for them.
	FreezeEvery = time.Hour
	// A node with over maxJudged facts keeps the last keptOfBusy, and the findings among the later half of those may still change.
	// So one more write costs the same, however many came before.
	maxJudged  = 2000
	keptOfBusy = maxJudged / 2

	carriedPrefix = "carried-state-"
)

// freeze moves a node's horizon on. In place of the facts before it, the record carries the
// node's state at that time, and the facts that its open findings cite.
func (j *Judge) freeze(n *node, histories []*timeline.History, findings []store.Finding) {
	r, watermark := &n.record, j.record.Watermark
	horizon := times.Later(watermark.Add(-Window).Truncate(FreezeEvery).UTC(), r.Horizon)
	frozen := horizon.Add(detect.LookBack)
	if horizon.Equal(r.Horizon) {
		frozen = r.Frozen
	}
	through := func(t time.Time) int {
		return sort.Search(len(n.stored), func(i int) bool { return n.stored[i].Completed.After(t) })
	}
	judged := through(watermark)
	busy := judged-through(horizon) > maxJudged
	if busy {
		horizon, frozen = n.stored[judged-keptOfBusy-1].Completed, times.Later(frozen, n.stored[judged-keptOfBusy/2].Completed)
	}
	if through(horizon) == 0 {
		return
	}

	var carried []*timeline.Fact
	for _, f := range findings {
		if f.Status == detect.Open && !f.Kind.Rule().EndsQuiet {
			carried = append(carried, f.Cited...)
		}
	}
	for _, h := range histories {
		if state := stateAt(h, horizon); state != nil {
			if carried = append(carried, state); busy {
				carried = append(carried, additions(h, state)...)
			}
		}
	}
	carried = timeline.Distinct(slices.DeleteFunc(carried, func(f *timeline.Fact) bool { return f.Completed.After(horizon) }))

	dropped := n.storedBetween(r.Horizon, horizon)
	coverage := coverageOf(dropped, nil)
	r.Past.NodeWrites += coverage.NodeWrites
	r.Past.NodeWritesWithoutBody += coverage.NodeWritesWithoutBody
	if busy {
		r.Past.Gaps += coverage.Gaps
		r.PastWriters = detect.MergeWriters(slices.Concat(r.PastWriters, j.context.Judge(dropped, horizon).Writers))
	} else if horizon.After(r.Horizon) {
		r.Past.Gaps, r.PastWriters = 0, nil
	}
	r.Carried, r.Horizon, r.Frozen = fenced(r, carried, horizon), horizon, times.Later(r.Frozen, frozen)
}

// additions returns the writes that put on the taints of a state. Without them, a
// timed rule would start again at each horizon, and on a busy node it would never be due.
func additions(h *timeline.History, state *timeline.Fact) []*timeline.Fact {
	var facts []*timeline.Fact
	for _, taint := range state.State.Taints {
		var first *timeline.Fact
		for i := len(h.Steps) - 1; i >= 0; i-- {
			if step := &h.Steps[i]; !step.Time.After(state.Completed) {
				if !step.After.Has(taint.ID()) {
					break
				}
				first = step.Fact
			}
		}
		if first != nil {
			facts = append(facts, first)
		}
	}
	return facts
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
	details := *cmp.Or(step.Details, &timeline.NodeDetails{})
	details.Unschedulable = step.Cordoned
	return &timeline.Fact{
		Kind: timeline.KindSnapshot, Cluster: h.Cluster, Node: h.Node, Received: at, Completed: at,
		AuditID: carriedPrefix + at.UTC().Format("20060102T150405.000000Z"),
		State:   &timeline.NodeState{UID: h.UID, ResourceVersion: step.ResourceVersion, Taints: step.After, Details: &details},
	}
}

func isCarriedState(f *timeline.Fact) bool {
	return f.Kind == timeline.KindSnapshot && strings.HasPrefix(f.AuditID, carriedPrefix)
}

// fenced marks the stretch from the first carried fact to the given time as a gap,
// since the writes between such facts are missing, and each could pass for a clobber.
func fenced(record *store.Node, carried []*timeline.Fact, until time.Time) []*timeline.Fact {
	carried = slices.DeleteFunc(slices.Clone(carried), func(f *timeline.Fact) bool { return f.Kind == timeline.KindGap })
	from := until
	for _, f := range carried {
		from = times.Earlier(from, f.Received)
	}
	gap := intake.NewGap(record.Cluster, from, until.Add(-time.Microsecond), "older facts are no longer kept")
	if gap.Node = record.Name; from.Equal(until) {
		// Even with nothing carried, the record must show that the history was cut.
		gap.Received = gap.Completed
	}
	return append(carried, gap)
}

// WithCarried adds to all the stored facts of a node what its record carries of the time before them, and the gap that goes with that.
func WithCarried(record *store.Node, stored []*timeline.Fact) []*timeline.Fact {
	if record.Name == "" {
		return append(stored, record.Carried...)
	}
	var oldest, end time.Time
	for _, f := range stored {
		oldest = times.Sooner(oldest, f.Received)
	}
	carried := slices.Clone(record.Carried)
	if len(stored) == 0 && record.State != nil {
		carried, end = append(carried, record.State), record.State.Completed
	}
	carried = slices.DeleteFunc(carried, func(f *timeline.Fact) bool {
		if f.Kind == timeline.KindGap {
			end = times.Later(end, f.Completed.Add(time.Microsecond))
		}
		return f.Kind == timeline.KindGap || len(stored) > 0 && !f.Completed.Before(oldest)
	})
	if len(carried) == 0 {
		return stored
	}
	return append(fenced(record, carried, times.Sooner(end, oldest)), stored...)
}
