// Package live takes in a stream of events, and judges each cluster behind its
// watermark. Several replicas may do so on one store.
package live

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"taintobserver/detect"
	"taintobserver/ingest"
	"taintobserver/store"
	"taintobserver/timeline"
)

// Defaults of Options.
const (
	DefaultSettle         = 45 * time.Second
	DefaultSenderTimeout  = 2 * time.Minute
	DefaultReplicaTimeout = time.Minute
)

// SpoolBacklog is the name of the backlog of Options.Spool.
const SpoolBacklog = "spool"

// futureLimit is how far ahead of the wall clock an event may be stamped.
const futureLimit = 10 * time.Minute

// Options configure an Engine. Only Store and Config are required.
type Options struct {
	Store store.Store
	// Shared means that other replicas may use Store, and that it may be away for a while.
	Shared bool
	// Spool, if set, takes the facts of all senders but Kafka in place of Store.
	Spool Appender
	// Backlogs reports on the queues in front of Store.
	Backlogs func() []store.Backlog
	Replica  string
	Config   *detect.Config
	// Cluster is the name of a cluster that nothing else names.
	Cluster string

	Settle, SenderTimeout, ReplicaTimeout time.Duration
	// Retention and MaxBytes are not applied if they are zero.
	Retention time.Duration
	MaxBytes  int64

	Log          zerolog.Logger
	OnStoreError func(operation string, err error)
	// OnFault is called when judging a node panics.
	OnFault func()
	Now     func() time.Time
}

// Engine is one replica's intake and judging loop.
type Engine struct {
	opts            Options
	config          atomic.Pointer[detect.Config]
	intake          *intake
	direct, spooled *lane
	// resumed is set once the report of this replica's earlier run has been read. Until then, a new one would overwrite it.
	resumed  atomic.Bool
	snapshot atomic.Pointer[snapshot]

	// The rest belongs to the loop.
	fleet    fleet
	cursor   string
	reported map[store.Change]bool
	clocks   map[string]*clock
	judges   map[string]*judge
	unsaved  []*timeline.Fact
	// excused is when the store was last found to work, after a start or an outage.
	excused time.Time
	failing bool
	saved   time.Time
	// spareTime is what refresh had left to spend at the time refreshed.
	spareTime time.Duration
	refreshed time.Time
}

// New makes an engine. With an embedded store it fails if that cannot be read.
func New(ctx context.Context, opts Options) (*Engine, error) {
	opts.Replica = cmp.Or(opts.Replica, "embedded")
	opts.SenderTimeout = cmp.Or(opts.SenderTimeout, DefaultSenderTimeout)
	opts.ReplicaTimeout = cmp.Or(opts.ReplicaTimeout, DefaultReplicaTimeout)
	if opts.Now == nil {
		opts.Now = func() time.Time { return time.Now().UTC() }
	}
	if opts.Backlogs == nil {
		opts.Backlogs = func() []store.Backlog { return nil }
	}
	if opts.OnStoreError == nil {
		opts.OnStoreError = func(string, error) {}
	}
	e := &Engine{
		opts: opts, direct: newLane(opts.Store), failing: true,
		fleet:  fleet{self: opts.Replica, timeout: opts.ReplicaTimeout, replicas: map[string]*peer{}},
		clocks: map[string]*clock{}, judges: map[string]*judge{},
	}
	e.intake = &intake{opts: &e.opts, started: opts.Now(), ledger: newLedger()}
	if e.spooled = e.direct; opts.Spool != nil {
		e.spooled = newLane(opts.Spool)
	}
	e.config.Store(opts.Config)
	e.snapshot.Store(&snapshot{view: e.fleet.view(opts.Now())})
	if opts.Shared {
		return e, nil
	}
	_, err := e.readReports(ctx)
	return e, err
}

// Config returns the configuration in force.
func (e *Engine) Config() *detect.Config { return e.config.Load() }

// SetConfig has every cluster judged anew.
func (e *Engine) SetConfig(config *detect.Config) { e.config.Store(config) }

func (e *Engine) settle(cluster string) time.Duration {
	return cmp.Or(e.Config().Clusters[cluster].Settle, e.opts.Settle)
}

// ReadOptions says how to read events that arrive now. cluster is empty unless the sender's token or path names one.
func (e *Engine) ReadOptions(cluster string) ingest.Options {
	return ingest.Options{Cluster: cluster, FallbackCluster: e.opts.Cluster, NotAfter: e.opts.Now().Add(futureLimit)}
}

// Sink takes one sender's batches, and returns once they are durable.
func (e *Engine) Sink(kind store.SenderKind, name string) ingest.Sink {
	l := e.spooled
	if kind == store.Kafka {
		l = e.direct
	}
	return ingest.SinkFunc(func(ctx context.Context, batch ingest.Batch) error {
		return e.intake.accept(ctx, l, &delivery{kind: kind, name: name, batch: batch})
	})
}

// Refused notes that a sender was told to try again later. Judging waits for it.
func (e *Engine) Refused() { e.intake.refused() }

// AddFacts stores facts that come from no stream, and so move no watermark.
func (e *Engine) AddFacts(ctx context.Context, facts []*timeline.Fact) error {
	batch := ingest.Batch{Facts: facts, Counts: map[string]ingest.Counts{}}
	for _, f := range facts {
		batch.Counts[f.Cluster] = ingest.Counts{}
	}
	return e.intake.accept(ctx, e.spooled, &delivery{batch: batch})
}

// Gap records that the events of any cluster may be missing for a stretch of time.
func (e *Engine) Gap(ctx context.Context, from, to time.Time, reason string) error {
	return e.intake.accept(ctx, e.direct, &delivery{batch: ingest.Batch{Facts: e.gapEverywhere(from, to, reason)}})
}

// GapsSince returns the facts that say that a sender skipped from where it was to the start of a batch.
func (e *Engine) GapsSince(kind store.SenderKind, name string, batch ingest.Batch, reason string) []*timeline.Fact {
	var gaps []*timeline.Fact
	for _, s := range e.intake.report().Senders {
		if first := batch.Counts[s.Cluster].First; s.Kind == kind && s.Name == name && first.After(s.Delivered) {
			gaps = append(gaps, newGap(s.Cluster, s.Delivered, first, reason))
		}
	}
	return gaps
}

func (e *Engine) gapEverywhere(from, to time.Time, reason string) []*timeline.Fact {
	var gaps []*timeline.Fact
	for _, cluster := range e.Status().Clusters {
		if cluster.Counts.Events > 0 {
			gaps = append(gaps, newGap(cluster.Name, from, to, reason))
		}
	}
	return gaps
}

// Run judges until ctx ends. It outlasts any failure of the store.
func (e *Engine) Run(ctx context.Context) {
	tick, expiry := 200*time.Millisecond, time.Second
	var wg sync.WaitGroup
	if e.opts.Shared {
		tick, expiry = 500*time.Millisecond, time.Hour
		wg.Go(func() { e.every(ctx, time.Second, "heartbeat", e.heartbeat) })
	}
	wg.Go(func() { e.every(ctx, expiry, "expire", e.expire) })
	e.every(ctx, tick, "judge", e.Tick)
	wg.Wait()
}

func (e *Engine) every(ctx context.Context, period time.Duration, operation string, step func(context.Context) error) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		if err := step(ctx); err != nil && ctx.Err() == nil {
			e.opts.OnStoreError(operation, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (e *Engine) heartbeat(ctx context.Context) error { return e.publish(ctx, false) }

// Leave tells the other replicas to take over at once. Call it last, after Run has returned.
func (e *Engine) Leave(ctx context.Context) error { return e.publish(ctx, true) }

func (e *Engine) publish(ctx context.Context, stopped bool) error {
	if !e.opts.Shared || !e.resumed.Load() {
		return nil
	}
	report := e.intake.report()
	report.Stopped = stopped
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	return e.opts.Store.Append(ctx, store.Batch{Replica: &report})
}

func (e *Engine) expire(ctx context.Context) error {
	now := e.opts.Now()
	retention := store.Retention{ContextBefore: now.Add(-window - compactEvery), MaxBytes: e.opts.MaxBytes}
	if e.opts.Retention > 0 {
		retention.Before = now.Add(-e.opts.Retention)
	}
	return e.opts.Store.Expire(ctx, retention)
}

// Now is the engine's wall clock.
func (e *Engine) Now() time.Time { return e.opts.Now() }

// Context returns the context in which a cluster is judged, and the log time up to which it has been.
func (e *Engine) Context(ctx context.Context, cluster string) (*detect.Cluster, time.Time, error) {
	records, err := clusterRecords(ctx, e.opts.Store)
	if err != nil {
		return nil, time.Time{}, err
	}
	j := newJudge(&e.opts, e.Config(), cluster, records[cluster], 0)
	if err := j.load(ctx); err != nil {
		return nil, time.Time{}, err
	}
	for part := range slices.Chunk(slices.Collect(maps.Keys(j.nodes)), maxNodesPerQuery) {
		nodes, err := j.loadNodes(ctx, part)
		if err != nil {
			return nil, time.Time{}, err
		}
		for _, n := range nodes {
			j.learn(n)
		}
	}
	return j.context, j.record.Watermark, nil
}
