package live

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"taintobserver/ingest"
	"taintobserver/store"
	"taintobserver/timeline"
)

const (
	// maxClusters bounds memory, and the cluster label of metrics.
	maxClusters = 5000
	// refusalHold outlasts the Retry-After of a refusal.
	refusalHold = 5 * time.Second
	// commitTimeout is under the 30 s for which an apiserver waits.
	commitTimeout = 25 * time.Second
	maxProblems   = 10
)

// Appender is the part of a store that a spool can stand in for.
type Appender interface {
	Append(ctx context.Context, batch store.Batch) error
}

// intake makes batches durable, and keeps this replica's report.
type intake struct {
	opts    *Options
	started time.Time

	mu     sync.Mutex
	ledger ledger
	// elsewhere is what the other replicas have heard, by cluster.
	elsewhere map[string][]store.Sender
	problems  []ingest.Problem
	// refusing is the current run of refused requests, and lastRefusal outlives it.
	refusing, lastRefusal time.Time
}

// lane joins the batches that wait for one appender into one durable write.
type lane struct {
	to Appender
	// turn is held by the goroutine that writes.
	turn  chan struct{}
	mu    sync.Mutex
	queue []*delivery
}

func newLane(to Appender) *lane { return &lane{to: to, turn: make(chan struct{}, 1)} }

type delivery struct {
	kind  store.SenderKind
	name  string
	batch ingest.Batch
	done  chan error
}

func (in *intake) accept(ctx context.Context, l *lane, d *delivery) error {
	if err := in.admit(d.batch); err != nil {
		return err
	}
	d.done = make(chan error, 1)
	l.mu.Lock()
	l.queue = append(l.queue, d)
	l.mu.Unlock()
	select {
	case err := <-d.done:
		return err
	case l.turn <- struct{}{}:
	}
	defer func() { <-l.turn }()
	if len(d.done) > 0 {
		return <-d.done
	}
	l.mu.Lock()
	group := l.queue
	l.queue = nil
	l.mu.Unlock()
	// The write is for the whole group, so it must not end with this one's request.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	err := in.commit(ctx, l.to, group)
	for _, member := range group {
		member.done <- err
	}
	return err
}

func (in *intake) admit(batch ingest.Batch) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	clusters := len(in.ledger.counts)
	for name := range batch.Counts {
		if _, known := in.ledger.counts[name]; !known {
			if clusters++; clusters > maxClusters {
				return fmt.Errorf("cannot take the new cluster %q: this server has its limit of %d", name, maxClusters)
			}
		}
	}
	return nil
}

func (in *intake) commit(ctx context.Context, to Appender, group []*delivery) error {
	var batch store.Batch
	now := in.opts.Now()
	in.mu.Lock()
	for _, d := range group {
		batch.Facts = append(append(batch.Facts, d.batch.Facts...), in.gapsBefore(d, now)...)
	}
	// An embedded store has no heartbeat. It takes the report with the facts, so that a crash cannot part them.
	if !in.opts.Shared {
		after := in.ledger.clone()
		after.note(group, now)
		batch.Replica = in.reportOf(after, now)
	}
	in.mu.Unlock()

	if len(batch.Facts) > 0 || batch.Replica != nil {
		if err := to.Append(ctx, batch); err != nil {
			in.opts.OnStoreError("append", err)
			return err
		}
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	in.ledger.note(group, in.opts.Now())
	for _, d := range group {
		in.problems = append(in.problems, d.batch.Problems...)
	}
	in.problems = slices.Delete(in.problems, 0, max(0, len(in.problems)-maxProblems))
	return nil
}

// gapsBefore tells from a sender's return whether events were lost while it was silent.
func (in *intake) gapsBefore(d *delivery, now time.Time) []*timeline.Fact {
	if !drops(d.kind) {
		return nil
	}
	var gaps []*timeline.Fact
	for cluster, counts := range d.batch.Counts {
		last := lastHeard(slices.Concat(in.ledger.senders[cluster], in.elsewhere[cluster]), d.kind, d.name)
		if last.Delivered.IsZero() || !counts.First.After(last.Delivered) {
			continue
		}
		silence, timeout := now.Sub(last.Heard), in.opts.SenderTimeout
		wasDown := last.Heard.Before(in.started) || last.Heard.Before(in.lastRefusal)
		switch {
		case d.kind == store.Webhook && wasDown && silence > min(apiserverRetries, timeout):
			gaps = append(gaps, newGap(cluster, last.Delivered, counts.First, "the observer was unavailable for longer than an apiserver retries"))
		case silence > timeout && counts.First.Sub(last.Delivered) > timeout:
			gaps = append(gaps, newGap(cluster, last.Delivered, counts.First, "nothing came from "+d.name))
		}
	}
	return gaps
}

func (in *intake) refused() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lastRefusal = in.opts.Now()
	in.refusing = cmp.Or(in.refusing, in.lastRefusal)
}

// endRefusals returns the run of refusals that has just ended, if one has.
func (in *intake) endRefusals(now time.Time) (from, to time.Time) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.refusing.IsZero() || now.Sub(in.lastRefusal) < refusalHold {
		return time.Time{}, time.Time{}
	}
	from, in.refusing = in.refusing, time.Time{}
	return from, in.lastRefusal
}

// resume takes over the report that this replica left in an earlier run.
func (in *intake) resume(earlier store.Replica) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for cluster, counts := range earlier.Counts {
		in.ledger.counts[cluster] = in.ledger.counts[cluster].Plus(counts)
	}
	for _, s := range earlier.Senders {
		s.Resumed = in.started
		in.ledger.senders[s.Cluster] = mergeSender(in.ledger.senders[s.Cluster], s)
	}
}

func (in *intake) setElsewhere(senders map[string][]store.Sender) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.elsewhere = senders
}

// report says what is durable now.
func (in *intake) report() store.Replica {
	backlogs := in.opts.Backlogs()
	in.mu.Lock()
	defer in.mu.Unlock()
	r := in.reportOf(in.ledger.clone(), in.opts.Now())
	r.Backlogs = backlogs
	if !in.refusing.IsZero() {
		r.Backlogs = append(r.Backlogs, store.Backlog{Name: "refused requests", CaughtUp: in.refusing})
	}
	return *r
}

func (in *intake) reportOf(l ledger, now time.Time) *store.Replica {
	r := &store.Replica{ID: in.opts.Replica, Seen: now, Started: in.started, Counts: l.counts}
	for _, cluster := range slices.Sorted(maps.Keys(l.senders)) {
		r.Senders = append(r.Senders, l.senders[cluster]...)
	}
	return r
}

func (in *intake) recentProblems() []ingest.Problem {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.problems)
}

func newGap(cluster string, from, to time.Time, reason string) *timeline.Fact {
	exact := func(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }
	return &timeline.Fact{Kind: timeline.KindGap, Cluster: cluster, Received: exact(from), Completed: exact(to), Gap: &timeline.Gap{Reason: reason}}
}
