package live

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"taintobserver/store"
)

const (
	// summaryEvery is how often a cluster's record is saved if only its watermark has moved.
	summaryEvery    = time.Second
	maxSpareTime    = time.Minute
	refreshPerRound = 250 * time.Millisecond
)

// Tick does one round of judging. Run calls it several times a second.
func (e *Engine) Tick(ctx context.Context) error {
	err := e.tick(ctx)
	e.failing = err != nil
	next := *e.snapshot.Load()
	if next.err = err; err == nil {
		next.judged = e.opts.Now()
	}
	e.snapshot.Store(&next)
	return err
}

// tick reads progress before changes, so that it has every fact which the watermark vouches for.
func (e *Engine) tick(ctx context.Context) error {
	v, err := e.survey(ctx)
	if err != nil {
		return err
	}
	marks := e.watermarks(v)
	if len(e.unsaved) > 0 {
		if err := e.opts.Store.Append(ctx, store.Batch{Facts: e.unsaved}); err != nil {
			return fmt.Errorf("record a gap: %w", err)
		}
		e.unsaved = nil
	}
	if err := e.readChanges(ctx, v.now); err != nil {
		return fmt.Errorf("read changes: %w", err)
	}
	if err := e.takeOver(ctx, marks); err != nil {
		return err
	}
	// Clusters with little to do go first, so that a large one does not delay their findings.
	judges := slices.SortedFunc(maps.Values(e.judges), func(a, b *judge) int { return len(a.waiting) - len(b.waiting) })
	for _, j := range judges {
		if err := j.advance(ctx, marks[j.record.Name], v.hold.CaughtUp); err != nil {
			return fmt.Errorf("judge %s: %w", j.record.Name, err)
		}
	}
	if err := e.refresh(ctx, v); err != nil {
		return err
	}
	return e.saveSummaries(ctx, v.now)
}

// refresh judges again what a change of context may alter. A busy cluster's context
// never stops changing, so this gets a tenth of the time, which it may save up.
func (e *Engine) refresh(ctx context.Context, v *view) error {
	began := e.opts.Now()
	e.spareTime = min(e.spareTime+min(began.Sub(e.refreshed), time.Hour)/10, maxSpareTime)
	e.refreshed = began
	defer func() { e.spareTime -= e.opts.Now().Sub(began) }()
	// The order of a map is random, which gives every cluster its turn.
	for name, j := range e.judges {
		if e.spareTime <= 0 || e.opts.Now().Sub(began) > refreshPerRound {
			break
		}
		if err := j.refresh(ctx, v.hold.CaughtUp); err != nil {
			return fmt.Errorf("judge %s: %w", name, err)
		}
	}
	return nil
}

// readReports returns those of the other replicas.
func (e *Engine) readReports(ctx context.Context) ([]store.Replica, error) {
	if !e.opts.Shared && e.resumed.Load() {
		return nil, nil
	}
	var since time.Time
	if !e.fleet.read.IsZero() {
		since = e.fleet.read.Add(-e.opts.ReplicaTimeout)
	}
	reports, err := e.opts.Store.Replicas(ctx, since)
	if err != nil {
		return nil, fmt.Errorf("read the replicas' reports: %w", err)
	}
	if i := slices.IndexFunc(reports, func(r store.Replica) bool { return r.ID == e.opts.Replica }); i >= 0 {
		if !e.resumed.Load() {
			e.intake.resume(reports[i])
		}
		reports = slices.Delete(reports, i, i+1)
	}
	e.resumed.Store(true)
	return reports, nil
}

func (e *Engine) survey(ctx context.Context) (*view, error) {
	asked := e.opts.Now()
	reports, err := e.readReports(ctx)
	if err != nil {
		return nil, err
	}
	own := e.intake.report()
	// A store that hangs is as absent as one that fails.
	recovered := e.failing || own.Seen.Sub(asked) > e.opts.ReplicaTimeout/2
	if recovered {
		e.excused = own.Seen
	}
	e.unsaved = append(e.unsaved, e.fleet.update(append(reports, own), own.Seen, recovered)...)
	v := e.fleet.view(own.Seen)
	e.intake.setElsewhere(v.elsewhere)
	next := *e.snapshot.Load()
	next.view, next.excused = v, e.excused
	e.snapshot.Store(&next)
	if from, to := e.intake.endRefusals(v.now); to.Sub(from) > apiserverRetries {
		e.unsaved = append(e.unsaved, e.gapEverywhere(from.Add(-batchWait), to, "the observer refused batches for longer than an apiserver retries")...)
	}
	return v, nil
}

// watermarks returns one for each cluster that this replica judges, and lets go of the others.
func (e *Engine) watermarks(v *view) map[string]time.Time {
	marks := map[string]time.Time{}
	for name, counts := range v.counts {
		if v.judgeOf(name) != e.opts.Replica {
			delete(e.clocks, name)
			delete(e.judges, name)
			continue
		}
		if e.clocks[name] == nil {
			e.clocks[name] = &clock{}
		}
		c, rule := e.clocks[name], silence{e.settle(name), e.opts.SenderTimeout, e.excused}
		c.observe(v.now, v.senders[name], counts.Last, rule)
		e.unsaved = append(e.unsaved, c.abandon(v.senders[name], rule)...)
		marks[name] = c.watermark(v.hold.CaughtUp, rule.settle)
	}
	return marks
}

func (e *Engine) readChanges(ctx context.Context, now time.Time) error {
	changes, cursor, err := e.opts.Store.Changes(ctx, e.cursor)
	if err != nil {
		return err
	}
	reported := make(map[store.Change]bool, len(changes))
	for _, c := range changes {
		if j := e.judges[c.Cluster]; j != nil && !e.reported[c] {
			j.note(c, now)
		}
		reported[c] = true
	}
	e.cursor, e.reported = cursor, reported
	return nil
}

// takeOver starts a judge for each cluster that lacks one, or whose configuration was replaced.
func (e *Engine) takeOver(ctx context.Context, marks map[string]time.Time) error {
	config := e.Config()
	var records map[string]store.Cluster
	for name := range marks {
		if j := e.judges[name]; j != nil && j.config == config {
			continue
		}
		var err error
		if records == nil {
			if records, err = clusterRecords(ctx, e.opts.Store); err != nil {
				return err
			}
		}
		j := newJudge(&e.opts, config, name, records[name], e.settle(name))
		if err := j.load(ctx); err != nil {
			return fmt.Errorf("take over %s: %w", name, err)
		}
		e.judges[name] = j
	}
	return nil
}

func clusterRecords(ctx context.Context, s store.Store) (map[string]store.Cluster, error) {
	all, err := s.Clusters(ctx)
	if err != nil {
		return nil, fmt.Errorf("read clusters: %w", err)
	}
	records := make(map[string]store.Cluster, len(all))
	for _, c := range all {
		records[c.Name] = c
	}
	return records, nil
}

func (e *Engine) saveSummaries(ctx context.Context, now time.Time) error {
	routine := now.Sub(e.saved) >= summaryEvery
	var changed []store.Cluster
	for _, j := range e.judges {
		if summary := j.summary(); !sameJSON(summary, j.saved) && (routine || summary.Waiting != j.saved.Waiting || summary.Coverage != j.saved.Coverage) {
			changed = append(changed, summary)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if err := e.opts.Store.Save(ctx, store.Verdicts{Clusters: changed}); err != nil {
		return fmt.Errorf("save clusters: %w", err)
	}
	for _, summary := range changed {
		e.judges[summary.Name].saved = summary
	}
	e.saved = now
	return nil
}
