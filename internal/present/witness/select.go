// Package witness cuts a log down to the few audit events that prove one finding.
package witness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"taintobserver/detect"
	"taintobserver/ingest"
	"taintobserver/internal/replay"
	"taintobserver/timeline"
)

// Source gives the facts of one cluster.
type Source interface {
	Nodes() []string
	NodeFacts(node string) ([]*timeline.Fact, error)
	SharedFacts() ([]*timeline.Fact, error)
}

// LogSource is the Source of a replay.
type LogSource struct{ Log *ingest.ClusterLog }

// Nodes returns the names of the log's nodes.
func (s LogSource) Nodes() []string { return s.Log.Nodes() }

// NodeFacts returns one node's facts.
func (s LogSource) NodeFacts(node string) ([]*timeline.Fact, error) { return s.Log.Facts(node), nil }

// SharedFacts returns the facts that name no node.
func (s LogSource) SharedFacts() ([]*timeline.Fact, error) { return s.Log.Shared, nil }

// Witness is a set of facts, and a log time, that give a finding again.
type Witness struct {
	finding detect.Finding
	config  *detect.Config
	facts   []*timeline.Fact
	now     time.Time
	// allowed holds the confidence of every finding that the uncut facts give. A cut must not make another.
	allowed map[string]detect.Confidence
}

// firstPeers is how many other nodes are tried first as the context of a finding.
const firstPeers = 64

// Select finds a small witness. It never leaves out a write between two that it keeps of one
// node, since that would put a change in the wrong writer's name.
func Select(f detect.Finding, src Source, config *detect.Config, now time.Time) (*Witness, error) {
	if config == nil {
		config = detect.DefaultConfig()
	}
	w := &Witness{finding: f, config: config, now: now, allowed: map[string]detect.Confidence{}}
	if err := w.gather(src); err != nil {
		return nil, err
	}
	w.turnClockBack()
	w.dropPeers()
	w.dropBystanders()
	for _, node := range w.nodes() {
		w.trim(node)
	}
	w.dropBystanders()
	return w, nil
}

func (w *Witness) gather(src Source) error {
	shared, err := src.SharedFacts()
	if err != nil {
		return err
	}
	w.facts = slices.Clone(shared)
	peers := slices.DeleteFunc(slices.Sorted(slices.Values(src.Nodes())), func(node string) bool { return node == w.finding.Node })
	waiting := append([]string{w.finding.Node}, peers...)
	for batch := firstPeers; len(waiting) > 0; batch *= 2 {
		batch = min(batch, len(waiting))
		for _, node := range waiting[:batch] {
			facts, err := src.NodeFacts(node)
			if err != nil {
				return err
			}
			w.facts = append(w.facts, facts...)
		}
		waiting = waiting[batch:]
		if found := w.judge(w.facts, w.now); w.includes(found) {
			for _, f := range found {
				w.allowed[f.ID] = f.Confidence
			}
			sortFacts(w.facts)
			return nil
		}
	}
	return fmt.Errorf("the facts that are still held no longer give finding %s", w.finding.ID)
}

func sortFacts(facts []*timeline.Fact) {
	slices.SortFunc(facts, func(a, b *timeline.Fact) int {
		if c := a.Completed.Compare(b.Completed); c != 0 {
			return c
		}
		x, y := a.ID(), b.ID()
		return bytes.Compare(x[:], y[:])
	})
}

func (w *Witness) judge(facts []*timeline.Fact, now time.Time) []detect.Finding {
	log := &ingest.ClusterLog{Name: w.finding.Cluster, Counts: ingest.Counts{Last: now}}
	for _, f := range facts {
		log.Add(f)
	}
	// Judge fails only when its context ends.
	result, _ := replay.Judge(context.Background(), []*ingest.ClusterLog{log}, nil, w.config)
	return result.Report.Findings
}

func (w *Witness) includes(found []detect.Finding) bool {
	want := &w.finding
	return slices.ContainsFunc(found, func(f detect.Finding) bool {
		return f.ID == want.ID && f.Summary == want.Summary && f.Why == want.Why && sameVerdict(&f, want)
	})
}

// sameVerdict compares what holds even when names are changed.
func sameVerdict(a, b *detect.Finding) bool {
	write := func(p *detect.Party) string {
		if p == nil {
			return ""
		}
		return p.AuditID
	}
	harmed := func(h *detect.Harm) int {
		if h == nil {
			return 0
		}
		return len(h.Bound) + len(h.Evicted)
	}
	return a.Kind == b.Kind && a.Taint.Effect == b.Taint.Effect && a.Change == b.Change && a.Reason == b.Reason && a.Count == b.Count &&
		a.Confidence == b.Confidence && a.Severity == b.Severity && a.Time.Equal(b.Time) && (a.ResolvedAt == nil) == (b.ResolvedAt == nil) &&
		write(a.Culprit) == write(b.Culprit) && write(a.Victim) == write(b.Victim) && harmed(a.Harm) == harmed(b.Harm)
}

// try keeps the facts that pass, if they still prove the finding and accuse nobody else anew.
func (w *Witness) try(now time.Time, keep func(*timeline.Fact) bool) bool {
	facts := slices.DeleteFunc(slices.Clone(w.facts), func(f *timeline.Fact) bool { return !keep(f) })
	found := w.judge(facts, now)
	if !w.includes(found) || slices.ContainsFunc(found, func(f detect.Finding) bool { return f.Confidence.Rank() > w.allowed[f.ID].Rank() }) {
		return false
	}
	w.facts, w.now = facts, now
	return true
}

func (w *Witness) cited(f *timeline.Fact) bool {
	return f.AuditID != "" && slices.ContainsFunc(w.finding.Evidence, func(e detect.Evidence) bool { return e.AuditID == f.AuditID })
}

func (w *Witness) turnClockBack() {
	earliest := w.finding.Time
	for _, f := range w.facts {
		if w.cited(f) && f.Completed.After(earliest) {
			earliest = f.Completed
		}
	}
	for wait := time.Duration(0); earliest.Add(wait).Before(w.now); wait = max(2*wait, 20*time.Second) {
		now := earliest.Add(wait)
		if w.try(now, func(f *timeline.Fact) bool { return !f.Completed.After(now) || f.Kind == timeline.KindGap }) {
			return
		}
	}
}

func (w *Witness) nodes() []string {
	var nodes []string
	for _, f := range w.facts {
		if f.Node != "" {
			nodes = append(nodes, f.Node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// shrink drops as many items as it can, in ever smaller runs.
func shrink[T comparable](items []T, drop func(gone map[T]bool) bool) {
	for size := len(items); size > 0; size /= 2 {
		var kept []T
		for run := range slices.Chunk(items, size) {
			gone := map[T]bool{}
			for _, item := range run {
				gone[item] = true
			}
			if !drop(gone) {
				kept = append(kept, run...)
			}
		}
		items = kept
	}
}

func (w *Witness) dropPeers() {
	peers := slices.DeleteFunc(w.nodes(), func(node string) bool { return node == w.finding.Node })
	shrink(peers, func(gone map[string]bool) bool {
		return w.try(w.now, func(f *timeline.Fact) bool { return !gone[f.Node] })
	})
}

// spine returns the facts that carry a node's list from one state to the next, in order.
func (w *Witness) spine(node string) []*timeline.Fact {
	facts := slices.DeleteFunc(slices.Clone(w.facts), func(f *timeline.Fact) bool { return f.Node != node })
	var spine []*timeline.Fact
	for _, h := range timeline.Build(facts, timeline.Options{}) {
		for i := range h.Steps {
			if s := &h.Steps[i]; s.Kind != timeline.StepWritten || s.Changed() || s.Cordoned != s.WasCordoned {
				spine = append(spine, s.Fact)
			}
		}
	}
	return slices.Compact(spine)
}

// dropBystanders drops the uncited facts that change no list.
func (w *Witness) dropBystanders() {
	spines := map[*timeline.Fact]bool{}
	for _, node := range w.nodes() {
		for _, f := range w.spine(node) {
			spines[f] = true
		}
	}
	bystanders := slices.DeleteFunc(slices.Clone(w.facts), func(f *timeline.Fact) bool { return spines[f] || w.cited(f) })
	shrink(bystanders, func(gone map[*timeline.Fact]bool) bool {
		return w.try(w.now, func(f *timeline.Fact) bool { return !gone[f] })
	})
}

// trim cuts a node's history from its end, and then from its start.
func (w *Witness) trim(node string) {
	spine := w.spine(node)
	for range 2 {
		slices.Reverse(spine)
		for size := len(spine); size > 0; size = min(size, len(spine)) {
			gone := map[*timeline.Fact]bool{}
			for _, f := range spine[:size] {
				gone[f] = true
			}
			if !slices.ContainsFunc(spine[:size], w.cited) && w.try(w.now, func(f *timeline.Fact) bool { return !gone[f] }) {
				spine = spine[size:]
			} else {
				size /= 2
			}
		}
	}
}

// Write writes the witness as a native audit log, once it has checked that replaying that gives the finding.
func (w *Witness) Write(out io.Writer, anonymize bool) error {
	var peerLabels []string
	if w.finding.Kind == detect.MissingTaint {
		peerLabels = w.config.PeerLabels()
	}
	facts := withNeededLabels(w.facts, peerLabels)
	if anonymize {
		facts = newAnonymizer(facts, w.config).apply(facts)
	}
	log, err := encode(facts, w.now)
	if err != nil {
		return err
	}
	batch, err := ingest.Decode(log, "witness", ingest.Options{Cluster: w.finding.Cluster})
	if err != nil {
		return err
	}
	var leases timeline.LeaseChains
	for _, f := range batch.Facts {
		if f.Kind == timeline.KindRenewal {
			leases.Add(f)
		}
	}
	found := w.judge(append(batch.Facts, leases.Gaps()...), batch.Counts[w.finding.Cluster].Last)
	if !slices.ContainsFunc(found, func(f detect.Finding) bool { return sameVerdict(&f, &w.finding) && (anonymize || f.ID == w.finding.ID) }) {
		if anonymize {
			return errors.New("with its names changed, the witness no longer gives the finding; a rule or the config depends on one of them")
		}
		return errors.New("the finding rests on something that audit events cannot express")
	}
	_, err = out.Write(log)
	return err
}
