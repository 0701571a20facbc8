package live

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"taintobserver/detect"
	"taintobserver/store"
)

const (
	// arrivalSlack covers appends that began before the last one seen, and ended after it.
	arrivalSlack = 5 * time.Minute
	// maxGone bounds how many deleted nodes go on teaching the cluster's context.
	maxGone = 2000
	// unheardOf is the log time after which a silent node is taken to be gone.
	unheardOf = 7 * 24 * time.Hour
	// A node that keeps getting late facts is judged anyway after this many settle times.
	maxUnsettled     = 3
	maxNodesPerRound = 2000
)

// judge keeps the verdicts of one cluster up to date.
type judge struct {
	opts    *Options
	config  *detect.Config
	settle  time.Duration
	context *detect.Cluster
	shared  sharedFacts
	// record is the running summary, and saved the last one stored.
	record, saved store.Cluster
	lastArrival   time.Time

	nodes map[string]*tracked
	// waiting holds the nodes with unjudged facts or a timer, so that a round need not visit the others.
	waiting map[string]*tracked
	// stale holds nodes that were judged in an older context.
	stale           []string
	refreshed       time.Time
	contextRevision uint64
	// learned is set once the nodes that were taken over have taught the context.
	learned bool
	// behind counts the nodes that the last round had to leave, although their facts are behind the watermark.
	behind                          int
	nextSweep, nextCarry, nextCount time.Time
}

// tracked is all that is kept in memory of a node.
type tracked struct {
	// next is the log time of the earliest unjudged fact, and arrived the earliest arrival of one.
	next, arrived time.Time
	due           time.Time
	// late spans the facts that came after the watermark had passed them.
	late span
	// unsettled is the wall-clock time in which more late facts are expected. Meanwhile findings may be taken back, but none is made.
	unsettled span
	// fresh means that facts came which the node's findings have not been checked against.
	fresh bool

	heard           time.Time
	facts           int
	contextRevision uint64
	usesContext     bool
	hasFindings     bool
	gone            bool
}

// span is a stretch of time. The zero value is empty.
type span struct{ from, to time.Time }

func (s span) holds(t time.Time) bool { return !s.from.IsZero() && !t.Before(s.from) && !t.After(s.to) }

func newJudge(opts *Options, config *detect.Config, name string, record store.Cluster, settle time.Duration) *judge {
	j := &judge{
		opts: opts, config: config, settle: settle, context: detect.NewCluster(name, config),
		record: record, saved: record, lastArrival: record.Unjudged,
		nodes: map[string]*tracked{}, waiting: map[string]*tracked{},
	}
	j.record.Name, j.record.Judge = name, opts.Replica
	return j
}

func (j *judge) track(name string) *tracked {
	if j.nodes[name] == nil {
		j.nodes[name] = &tracked{facts: factsOfNewNode}
	}
	j.waiting[name] = j.nodes[name]
	return j.nodes[name]
}

// note takes word of new facts.
func (j *judge) note(c store.Change, now time.Time) {
	j.lastArrival = later(j.lastArrival, c.Arrived)
	if c.Node == "" {
		j.shared.note(c)
		return
	}
	n := j.track(c.Node)
	n.next, n.arrived = sooner(n.next, c.From), sooner(n.arrived, c.Arrived)
	if c.From.After(j.record.Watermark) {
		return
	}
	n.fresh = true
	n.late = span{sooner(n.late.from, c.From), later(n.late.to, c.To)}
	arrived := earlier(c.Arrived, now)
	n.unsettled.from = sooner(n.unsettled.from, arrived)
	n.unsettled.to = later(n.unsettled.to, arrived.Add(j.settle))
}

// settled reports whether no more late facts are expected, at a time by which all that was delivered is stored.
func (j *judge) settled(n *tracked, asOf time.Time) bool {
	return !asOf.Before(earlier(n.unsettled.to, n.unsettled.from.Add(maxUnsettled*j.settle)))
}

// load picks up where the cluster's last judge stopped.
func (j *judge) load(ctx context.Context) error {
	type goneNode struct {
		name  string
		heard time.Time
	}
	var gone []goneNode
	relearn := func(name string) {
		n := j.track(name)
		n.next, n.facts = time.Unix(0, 0), factsOfOldNode
	}
	err := j.recount(ctx, func(record *store.Node) {
		switch {
		case record.Name == "":
			j.shared.carry(j.context, record)
		case !record.Gone:
			relearn(record.Name)
		case j.record.Watermark.Sub(record.Heard) < detect.LookBack:
			gone = append(gone, goneNode{record.Name, record.Heard})
		}
	})
	if err != nil {
		return err
	}
	slices.SortFunc(gone, func(a, b goneNode) int { return b.heard.Compare(a.heard) })
	for _, g := range gone[:min(len(gone), maxGone)] {
		relearn(g.name)
	}

	var since time.Time
	if !j.record.Unjudged.IsZero() {
		since = j.record.Unjudged.Add(-arrivalSlack)
	}
	if err := j.shared.load(ctx, j, since); err != nil {
		return err
	}
	names, err := j.opts.Store.NodeNames(ctx, j.record.Name, since)
	if err != nil {
		return err
	}
	now := j.opts.Now()
	for part := range slices.Chunk(names, maxNodesPerQuery) {
		err := j.opts.Store.Facts(ctx, store.FactQuery{Cluster: j.record.Name, Nodes: part, ArrivedSince: since}, func(f store.Fact) error {
			j.note(store.Change{Node: f.Node, From: f.Completed, To: f.Completed, Arrived: f.Arrived}, now)
			j.nodes[f.Node].facts++
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// advance judges what the watermark has passed. asOf is the wall-clock time by which all that was delivered is stored.
func (j *judge) advance(ctx context.Context, watermark, asOf time.Time) error {
	if err := j.shared.update(ctx, j); err != nil {
		return err
	}
	j.record.Watermark = later(j.record.Watermark, watermark)
	if j.record.Watermark.IsZero() {
		return nil
	}
	if err := j.sweep(ctx); err != nil {
		return err
	}

	var ready []string
	j.behind = 0
	for name, n := range j.waiting {
		passed := func(t time.Time) bool { return !t.IsZero() && !t.After(j.record.Watermark) }
		switch {
		case !passed(n.next) && !passed(n.due):
		case j.settled(n, asOf):
			ready = append(ready, name)
		case n.fresh && n.hasFindings:
			ready = append(ready, name)
			j.behind++
		default:
			j.behind++
		}
	}
	// Under overload, the oldest go first, so that sweeps and other clusters get their turn. A first round must learn from all.
	if len(ready) > maxNodesPerRound && j.learned {
		slices.SortFunc(ready, func(a, b string) int { return j.nodes[a].arrived.Compare(j.nodes[b].arrived) })
		j.behind, ready = j.behind+len(ready)-maxNodesPerRound, ready[:maxNodesPerRound]
	}
	if err := j.round(ctx, ready, asOf); err != nil {
		j.behind += len(ready)
		return err
	}
	j.learned = true
	return nil
}

// refresh judges again one chunk of the nodes whose verdict a change of context may alter.
func (j *judge) refresh(ctx context.Context, asOf time.Time) error {
	if revision := j.context.Revision(); len(j.stale) == 0 && (revision != j.contextRevision || j.shared.newGap) {
		for name, n := range j.nodes {
			if n.usesContext && n.contextRevision != revision || n.hasFindings && j.shared.newGap {
				j.stale = append(j.stale, name)
			}
		}
		j.contextRevision, j.shared.newGap = revision, false
	}
	// Late facts that are still coming may change the context again, so they are waited for, though not for ever.
	now := j.opts.Now()
	if len(j.stale) == 0 || j.behind > 0 && now.Sub(j.refreshed) < maxUnsettled*j.settle {
		return nil
	}
	j.stale = slices.DeleteFunc(j.stale, func(name string) bool { return j.nodes[name] == nil })
	part := j.stale[:j.chunk(j.stale, maxNodesPerQuery)]
	if err := j.round(ctx, part, asOf); err != nil {
		return err
	}
	j.stale, j.refreshed = j.stale[len(part):], now
	return nil
}

// sweep lets go of what is old, so that memory follows the living nodes.
func (j *judge) sweep(ctx context.Context) error {
	now := j.opts.Now()
	if now.Before(j.nextSweep) {
		return nil
	}
	j.nextSweep = now.Add(2 * time.Second)
	var gone []string
	for name, n := range j.nodes {
		switch {
		case j.waiting[name] != nil:
		case n.gone:
			gone = append(gone, name)
		case j.record.Watermark.Sub(n.heard) > unheardOf:
			j.track(name).due = j.record.Watermark
		}
	}
	slices.SortFunc(gone, func(a, b string) int { return cmp.Or(j.nodes[b].heard.Compare(j.nodes[a].heard), cmp.Compare(a, b)) })
	for i, name := range gone {
		if i >= maxGone || j.record.Watermark.Sub(j.nodes[name].heard) > window {
			j.context.Forget(name)
			delete(j.nodes, name)
		}
	}
	if !now.Before(j.nextCarry) {
		j.nextCarry = now.Add(5 * time.Minute)
		if err := j.shared.save(ctx, j); err != nil {
			return err
		}
	}
	if now.Before(j.nextCount) {
		return nil
	}
	// Hourly work. Retention removes records without the judge's knowing, and would remove the carried specs if they were never saved again.
	j.context.Expire(j.record.Watermark.Add(-window - compactEvery))
	j.shared.unsaved = true
	return j.recount(ctx, func(*store.Node) {})
}

// recount sums up the node records, and shows each to visit.
func (j *judge) recount(ctx context.Context, visit func(*store.Node)) error {
	sum := store.Cluster{Held: map[string]int64{}}
	err := j.opts.Store.Nodes(ctx, store.NodeQuery{Cluster: j.record.Name}, func(record store.Node) error {
		j.count(&sum, &record, 1)
		visit(&record)
		return nil
	})
	if err == nil {
		j.record.Coverage, j.record.Held, j.nextCount = sum.Coverage, sum.Held, j.opts.Now().Add(time.Hour)
	}
	return err
}

// count adds a node's share to a summary or, with a sign of -1, takes it away. A taint that nothing holds any more keeps its zero.
func (j *judge) count(sum *store.Cluster, record *store.Node, sign int64) {
	sum.Coverage = addCoverage(sum.Coverage, record.Coverage, sign)
	if record.Gone || record.State == nil {
		return
	}
	var entries []string
	for _, taint := range record.State.State.Taints {
		if entry, ok := j.config.Classify(taint.Key); ok && taint.Blocks() && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
			sum.Held[entry] += sign
		}
	}
}

func addCoverage(a, b store.Coverage, sign int64) store.Coverage {
	a.Nodes += sign * b.Nodes
	a.NodesWithUnknownTaints += sign * b.NodesWithUnknownTaints
	a.NodeWrites += sign * b.NodeWrites
	a.NodeWritesWithoutBody += sign * b.NodeWritesWithoutBody
	a.Holes += sign * b.Holes
	a.Gaps += sign * b.Gaps
	return a
}

func (j *judge) revision(facts int) store.Revision {
	return store.NewRevision(detect.RulesVersion, j.record.Watermark, facts)
}

func (j *judge) summary() store.Cluster {
	summary := j.record
	summary.Held = maps.Clone(j.record.Held)
	summary.Coverage.Gaps += int64(len(j.shared.gaps))
	summary.Revision = max(j.revision(0), j.saved.Revision)
	summary.Waiting = j.behind + len(j.stale)
	if j.context.Revision() != j.contextRevision || j.shared.newGap {
		summary.Waiting = max(summary.Waiting, 1)
	}
	summary.Unjudged = j.lastArrival
	for _, n := range j.waiting {
		summary.Unjudged = sooner(summary.Unjudged, n.arrived)
	}
	return summary
}

// JudgeOnce judges a cluster's unjudged facts up to a log time, as a backfill does when it has stored them all.
func JudgeOnce(ctx context.Context, s store.Store, config *detect.Config, cluster string, until time.Time) error {
	records, err := clusterRecords(ctx, s)
	if err != nil {
		return err
	}
	j := newJudge(&Options{Store: s, Shared: true, Replica: records[cluster].Judge, Now: time.Now}, config, cluster, records[cluster], 0)
	if err := j.load(ctx); err != nil {
		return err
	}
	for waiting := 1; waiting > 0 && ctx.Err() == nil; waiting = j.summary().Waiting {
		if err := j.advance(ctx, until, time.Now()); err != nil || j.record.Watermark.IsZero() {
			return err
		}
		if err := j.refresh(ctx, time.Now()); err != nil {
			return err
		}
	}
	if err := j.shared.save(ctx, j); err != nil {
		return err
	}
	return s.Save(ctx, store.Verdicts{Clusters: []store.Cluster{j.summary()}})
}
