package metrics

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"taintobserver/detect"
	"taintobserver/internal/present/termtext"
	"taintobserver/internal/serve/live"
	"taintobserver/store"
)

const (
	// maxAlertsPerKind caps the series of taint_observer_finding.
	maxAlertsPerKind = 200
	maxLabel         = 320
	// readTimeout is under Prometheus' default scrape timeout.
	readTimeout = 5 * time.Second
)

var descriptions []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	descriptions = append(descriptions, prometheus.NewDesc(prefix+name, help, labels, nil))
	return descriptions[len(descriptions)-1]
}

var (
	finding      = describe("finding", "A finding that should alert now.", "id", "kind", "detail", "cluster", "node", "taint", "culprit", "server")
	overflow     = describe("finding_overflow", "Findings that should alert, and that the cap leaves out of taint_observer_finding.", "kind")
	findings     = describe("findings", "Stored findings.", "cluster", "kind", "severity", "confidence", "status")
	openFindings = describe("open_findings", "Open findings of at least medium confidence.", "cluster", "kind")
	nodesHeld    = describe("nodes_held", "Living nodes that carry a NoSchedule or NoExecute taint of a catalogue entry.", "cluster", "taint")

	events      = describe("events_total", "Audit events that this replica has taken in.", "cluster")
	unreadable  = describe("unreadable_records_total", "Records that this replica could not read.", "cluster")
	future      = describe("future_events_total", "Events that this replica dropped for a time stamp too far ahead.", "cluster")
	lastEvent   = describe("last_event_age_seconds", "Time since an event last arrived at any replica or, if none has, since this one started.", "cluster")
	deliveryLag = describe("delivery_lag_seconds", "How old the latest event was when the last batch arrived.", "cluster")
	judgingLag  = describe("judging_lag_seconds", "Log time from the watermark to the latest event, beyond the settle time.", "cluster")
	senders     = describe("senders", "Senders that the watermark waits for.", "cluster")

	nodes       = describe("nodes", "Nodes in the store, living or not.", "cluster")
	writes      = describe("node_writes", "Node writes that have been judged.", "cluster")
	blindWrites = describe("node_writes_without_body", "Accepted node writes of which neither body was logged.", "cluster")
	lastWrite   = describe("last_node_write_timestamp_seconds", "Log time of the latest accepted node write with a body, or 0.", "cluster")
	lastBlind   = describe("last_blind_write_timestamp_seconds", "Log time of the latest accepted node write without a body, or 0.", "cluster")
	gaps        = describe("gaps", "Stretches of the log that are known to be missing.", "cluster")

	storeUp  = describe("store_up", "Whether this scrape could read the store. If not, findings are as last read.")
	roundAge = describe("last_round_age_seconds", "Time since a round of judging last ended well.")
	hold     = describe("hold_seconds", "How far behind the slowest spool, partition or replica is.")
	replicas = describe("replicas", "Replicas that the watermark waits for.")
)

// Collector reads the store at each scrape, so that every replica, and a restarted one, shows the same findings.
type Collector struct {
	Store  store.Store
	Engine *live.Engine
	// Server is the URL at which people reach the page and the API.
	Server  string
	OnError func(error)

	mu       sync.Mutex
	alerts   []store.Finding
	counts   []store.FindingCount
	clusters []store.Cluster
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range descriptions {
		out <- d
	}
}

func (c *Collector) read(now time.Time) error {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	alerts, err := live.Alerts(ctx, c.Store, now)
	if err != nil {
		return err
	}
	c.alerts = alerts
	clusters, err := c.Store.Clusters(ctx)
	if err != nil {
		return err
	}
	c.clusters = clusters
	counts, err := c.Store.CountFindings(ctx)
	if err == nil {
		c.counts = counts
	}
	return err
}

type sink chan<- prometheus.Metric

func (out sink) send(d *prometheus.Desc, kind prometheus.ValueType, value float64, labels []string) {
	for i, label := range labels {
		label = termtext.Line(label)
		labels[i] = strings.ToValidUTF8(label[:min(len(label), maxLabel)], "")
	}
	out <- prometheus.MustNewConstMetric(d, kind, value, labels...)
}

func (out sink) gauge(d *prometheus.Desc, value float64, labels ...string) {
	out.send(d, prometheus.GaugeValue, value, labels)
}

func (out sink) counter(d *prometheus.Desc, value int64, labels ...string) {
	out.send(d, prometheus.CounterValue, float64(value), labels)
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	out, up := sink(metrics), 1.0
	if err := c.read(c.Engine.Now()); err != nil {
		up = 0
		c.OnError(err)
	}
	status := c.Engine.Status(c.clusters...)
	since := func(t time.Time) float64 { return max(0, status.Now.Sub(cmp.Or(t, status.Started)).Seconds()) }
	out.gauge(storeUp, up)
	out.gauge(roundAge, since(status.LastRound))
	out.gauge(replicas, float64(len(status.Replicas)))
	if status.Hold != nil {
		out.gauge(hold, since(status.Hold.CaughtUp))
	} else {
		out.gauge(hold, 0)
	}
	for _, cluster := range status.Clusters {
		out.gauge(lastEvent, since(cluster.Heard), cluster.Name)
		collectCluster(out, &cluster)
	}
	c.collectCounts(out, status.Clusters)
	c.collectAlerts(out, status.Now)
}

func collectCluster(out sink, c *live.ClusterStatus) {
	out.counter(events, c.Own.Events, c.Name)
	out.counter(unreadable, c.Own.Unreadable, c.Name)
	out.counter(future, c.Own.Future, c.Name)
	var delivery, judging, waitedFor float64
	if !c.Heard.IsZero() {
		delivery = c.Heard.Sub(c.Counts.Last).Seconds()
		judging = c.Counts.Last.Sub(cmp.Or(c.Summary.Watermark, c.Counts.First)).Seconds() - c.SettleSeconds
	}
	for _, s := range c.Senders {
		if !s.LetGo {
			waitedFor++
		}
	}
	out.gauge(deliveryLag, max(0, delivery), c.Name)
	out.gauge(judgingLag, max(0, judging), c.Name)
	out.gauge(senders, waitedFor, c.Name)

	coverage := c.Summary.Coverage
	out.gauge(nodes, float64(coverage.Nodes), c.Name)
	out.gauge(writes, float64(coverage.NodeWrites), c.Name)
	out.gauge(blindWrites, float64(coverage.NodeWritesWithoutBody), c.Name)
	out.gauge(gaps, float64(coverage.Gaps), c.Name)
	out.gauge(lastWrite, float64(max(0, c.Summary.LastWrite.Unix())), c.Name)
	out.gauge(lastBlind, float64(max(0, c.Summary.LastBlindWrite.Unix())), c.Name)
	for entry, count := range c.Summary.Held {
		out.gauge(nodesHeld, float64(count), c.Name, entry)
	}
}

func (c *Collector) collectCounts(out sink, clusters []live.ClusterStatus) {
	type key struct {
		cluster string
		kind    detect.Kind
	}
	open := map[key]int64{}
	for _, n := range c.counts {
		out.gauge(findings, float64(n.Count), n.Cluster, string(n.Kind), string(n.Severity), string(n.Confidence), string(n.Status))
		if n.Status == detect.Open && n.Confidence != detect.Low {
			open[key{n.Cluster, n.Kind}] += n.Count
		}
	}
	for _, cluster := range clusters {
		for _, kind := range detect.Kinds() {
			out.gauge(openFindings, float64(open[key{cluster.Name, kind}]), cluster.Name, string(kind))
		}
	}
}

// collectAlerts shares the cap among clusters and culprits, so that one flood cannot hide another's first finding.
func (c *Collector) collectAlerts(out sink, now time.Time) {
	type ranked struct {
		*store.Finding
		place int
	}
	byKind, seen := map[detect.Kind][]ranked{}, map[[3]string]int{}
	for i := range c.alerts {
		if f := &c.alerts[i]; live.Alerting(f, now) {
			group := [3]string{string(f.Kind), f.Cluster, culprit(f)}
			byKind[f.Kind] = append(byKind[f.Kind], ranked{f, seen[group]})
			seen[group]++
		}
	}
	for _, kind := range detect.Kinds() {
		up := byKind[kind]
		slices.SortStableFunc(up, func(a, b ranked) int { return a.place - b.place })
		shown := up[:min(len(up), maxAlertsPerKind)]
		for _, f := range shown {
			out.gauge(finding, 1, f.ID, string(kind), cmp.Or(f.Change, f.Reason), f.Cluster, f.Node, f.Taint.ID().String(), culprit(f.Finding), c.Server)
		}
		out.gauge(overflow, float64(len(up)-len(shown)), string(kind))
	}
}

// culprit is whom to group alerts by. Where no write is at fault, that is who should have acted.
func culprit(f *store.Finding) string {
	if f.Culprit != nil {
		return f.Culprit.Writer
	}
	return cmp.Or(f.Remover, "unknown")
}
