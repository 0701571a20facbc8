package live

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"taintobserver/detect"
	"taintobserver/store"
	"taintobserver/timeline"
)

const (
	// A chunk of nodes costs a few calls to the store. Those to a shared store are slow,
	// while a save to the embedded one should be short, since appends wait for it.
	maxNodesPerQuery    = 500
	maxNodesPerEmbedded = 32
	maxFactsPerChunk    = 8000
	// maxFactsKept bounds what stays in memory between learning and judging.
	maxFactsKept = 12_000
	// These stand in for a node's number of facts until it has been loaded.
	factsOfNewNode = 20
	factsOfOldNode = 200
)

// chunk returns how many of the names to load together.
func (j *judge) chunk(names []string, most int) int {
	facts := 0
	for i, name := range names {
		if facts += j.nodes[name].facts; i == most || facts > maxFactsPerChunk && i > 0 {
			return i
		}
	}
	return len(names)
}

// round judges nodes. All of them teach the context before any is judged, so those that do not fit in memory are loaded twice.
func (j *judge) round(ctx context.Context, names []string, asOf time.Time) error {
	slices.Sort(names)
	most := maxNodesPerEmbedded
	if j.opts.Shared {
		most = maxNodesPerQuery
	}
	var kept [][]*node
	var dropped [][]string
	for facts := 0; len(names) > 0; {
		part := names[:j.chunk(names, most)]
		nodes, err := j.loadNodes(ctx, part)
		if err != nil {
			return err
		}
		for _, n := range nodes {
			j.guard(n.record.Name, func() { j.learn(n) })
			facts += len(n.facts)
		}
		if names = names[len(part):]; facts <= maxFactsKept || len(names) == 0 {
			kept = append(kept, nodes)
		} else {
			dropped = append(dropped, part)
		}
	}
	for i := range kept {
		if err := j.decide(ctx, kept[i], asOf); err != nil {
			return err
		}
		kept[i] = nil
	}
	for _, part := range dropped {
		nodes, err := j.loadNodes(ctx, part)
		if err == nil {
			err = j.decide(ctx, nodes, asOf)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// guard keeps a fault in judging one node from stopping intake, and from doing so again at each restart.
func (j *judge) guard(name string, work func()) {
	defer func() {
		if fault := recover(); fault != nil {
			j.opts.Log.Error().Str("cluster", j.record.Name).Str("node", name).Bytes("stack", debug.Stack()).Msgf("cannot judge a node: %v", fault)
			if j.opts.OnFault != nil {
				j.opts.OnFault()
			}
		}
	}()
	work()
}

func (j *judge) learn(n *node) {
	for _, f := range n.facts {
		if f.Kind != timeline.KindWrite && f.Kind != timeline.KindRead && f.Kind != timeline.KindSnapshot {
			j.context.Observe(f)
		}
	}
	j.context.Learn(n.record.Name, n.facts)
}

// loadNodes reads the nodes' records, and the facts that are to be judged.
func (j *judge) loadNodes(ctx context.Context, names []string) ([]*node, error) {
	nodes := make([]*node, len(names))
	byName := make(map[string]*node, len(names))
	for i, name := range names {
		nodes[i] = &node{tracked: j.nodes[name], record: store.Node{Cluster: j.record.Name, Name: name}}
		byName[name] = nodes[i]
	}
	err := j.opts.Store.Nodes(ctx, store.NodeQuery{Cluster: j.record.Name, Names: names}, func(record store.Node) error {
		byName[record.Name].record = record
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read node records: %w", err)
	}
	byHorizon := map[time.Time][]string{}
	for _, n := range nodes {
		n.before = n.record
		byHorizon[n.readFrom()] = append(byHorizon[n.readFrom()], n.record.Name)
	}
	for _, after := range slices.SortedFunc(maps.Keys(byHorizon), time.Time.Compare) {
		err := j.opts.Store.Facts(ctx, store.FactQuery{Cluster: j.record.Name, Nodes: byHorizon[after], After: after}, func(f store.Fact) error {
			byName[f.Node].stored = append(byName[f.Node].stored, f)
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("read facts: %w", err)
		}
	}
	for _, n := range nodes {
		n.assemble(j.record.Watermark, !j.opts.Shared)
	}
	return nodes, nil
}

// decide judges loaded nodes, and stores what came of it.
func (j *judge) decide(ctx context.Context, nodes []*node, asOf time.Time) error {
	query := store.FindingQuery{Clusters: []string{j.record.Name}, WithCited: true}
	for _, n := range nodes {
		query.Nodes = append(query.Nodes, n.record.Name)
	}
	stored, err := j.opts.Store.Findings(ctx, query)
	if err != nil {
		return fmt.Errorf("read findings: %w", err)
	}
	known := map[string][]store.Finding{}
	for _, f := range stored {
		known[f.Node] = append(known[f.Node], f)
	}

	var verdicts store.Verdicts
	outcomes := make([]*outcome, len(nodes))
	for i, n := range nodes {
		// Another replica, whose watermark is ahead, has judged this node.
		if n.record.Judged.After(j.record.Watermark) {
			outcomes[i] = &outcome{record: n.before, after: *n.tracked}
			outcomes[i].after.next, outcomes[i].after.due = n.record.Judged, time.Time{}
			continue
		}
		j.guard(n.record.Name, func() { outcomes[i] = j.judgeNode(n, known[n.record.Name], asOf) })
		if o := outcomes[i]; o == nil {
			outcomes[i] = &outcome{record: n.before, after: tracked{heard: j.record.Watermark}}
		} else if o.changed {
			verdicts.Findings = append(verdicts.Findings, o.findings...)
			verdicts.Timelines = append(verdicts.Timelines, o.timeline...)
			verdicts.Nodes = append(verdicts.Nodes, o.record)
		}
	}
	if len(verdicts.Nodes) > 0 {
		if err := j.opts.Store.Save(ctx, verdicts); err != nil {
			return fmt.Errorf("save verdicts: %w", err)
		}
	}

	for i, n := range nodes {
		o, name := outcomes[i], n.record.Name
		j.count(&j.record, &n.before, -1)
		j.count(&j.record, &o.record, 1)
		j.record.LastWrite, j.record.LastBlindWrite = later(j.record.LastWrite, o.lastWrite), later(j.record.LastBlindWrite, o.lastBlindWrite)
		logFindings(j.opts.Log, known[name], o.findings)
		if *n.tracked = o.after; o.after.next.IsZero() && o.after.due.IsZero() {
			delete(j.waiting, name)
		} else {
			j.waiting[name] = n.tracked
		}
	}
	return nil
}

// outcome is what judging one node gave.
type outcome struct {
	record store.Node
	// findings holds those that are new or changed.
	findings []store.Finding
	timeline []store.Timeline
	changed  bool
	after    tracked

	lastWrite, lastBlindWrite time.Time
}

func (j *judge) judgeNode(n *node, known []store.Finding, asOf time.Time) *outcome {
	watermark, contextRevision := j.record.Watermark, j.context.Revision()
	// Facts may have come since the changes were read.
	for _, f := range n.stored {
		if f.Arrived.After(j.lastArrival) && !f.Completed.After(watermark) {
			n.unsettled = span{sooner(n.unsettled.from, f.Arrived), later(n.unsettled.to, f.Arrived.Add(j.settle))}
		}
	}
	settled := j.settle == 0 || j.settled(n.tracked, asOf)
	verdict := j.context.Judge(n.facts, watermark)
	n.describe(verdict, watermark)

	revision := j.revision(len(n.stored))
	r := reconciler{node: n, watermark: watermark, now: j.opts.Now(), revision: revision, settled: settled}
	all, changed := r.reconcile(known, verdict.Findings)
	o := &outcome{findings: changed, after: tracked{
		due: verdict.Due, heard: n.record.Heard, facts: len(n.facts), gone: n.record.Gone,
		contextRevision: contextRevision, usesContext: verdict.UsesContext, hasFindings: len(all) > 0,
	}}
	if !o.after.due.After(watermark) {
		o.after.due = time.Time{}
	}
	for _, f := range n.stored {
		switch {
		case f.Completed.After(watermark):
			o.after.next, o.after.arrived = sooner(o.after.next, f.Completed), sooner(o.after.arrived, f.Arrived)
		case f.LacksBody():
			o.lastBlindWrite = later(o.lastBlindWrite, f.Completed)
		case f.IsNodeWrite() && f.Write.Accepted():
			o.lastWrite = later(o.lastWrite, f.Completed)
		}
	}
	if settled {
		n.compact(verdict.Histories, all, watermark)
	} else {
		o.after.next, o.after.arrived, o.after.late, o.after.unsettled = sooner(n.next, watermark), n.arrived, n.late, n.unsettled
	}
	n.record.Anchor = n.anchor()

	o.changed = len(changed) > 0 || n.fresh || !sameJSON(n.record, n.before) || n.record.Heard.After(n.before.Judged)
	if o.record = n.record; o.changed {
		o.record.Judged, o.record.Revision = watermark, max(revision, n.before.Revision)
		o.timeline = []store.Timeline{{
			Cluster: n.record.Cluster, Node: n.record.Name, Revision: o.record.Revision,
			After: n.wholeAfter, Changes: taintChanges(verdict.Histories, n.wholeAfter),
		}}
	}
	return o
}

// sameJSON compares values as the store would give them back.
func sameJSON(a, b any) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

// lasts reports whether findings of a kind describe a state of the node, as against something that happened.
func lasts(kind detect.Kind) bool {
	return kind == detect.OrphanedTaint || kind == detect.BootstrapDeadlock
}
