// Package metrics exports findings and the observer's own health to Prometheus.
package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"taintobserver/internal/serve/auth"
)

const prefix = "taint_observer_"

// Counters are the metrics that the server moves as it works. Each series exists from the start, since a new one hides its first increment.
type Counters struct {
	requests, rejections, storeErrors *prometheus.CounterVec
	duration                          prometheus.Histogram
	Faults                            prometheus.Counter
	ReloadOK                          prometheus.Gauge
}

// NewRegistry returns a registry with the runtime's metrics, and the server's counters.
func NewRegistry() (*prometheus.Registry, *Counters) {
	vector := func(name, help, label string, values ...string) *prometheus.CounterVec {
		v := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{label})
		for _, value := range values {
			v.WithLabelValues(value)
		}
		return v
	}
	c := &Counters{
		requests:    vector("intake_requests_total", "Requests to /audit, by status.", "code", "200", "400", "401", "403", "413", "415", "429", "503"),
		rejections:  vector("auth_rejections_total", "Requests refused for their credentials.", "reason", auth.Reasons...),
		storeErrors: vector("store_errors_total", "Failed calls to the store.", "operation", "append", "judge", "heartbeat", "expire", "read"),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "intake_duration_seconds", Help: "Time to answer a request to /audit.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
		}),
		Faults:   prometheus.NewCounter(prometheus.CounterOpts{Name: prefix + "judging_faults_total", Help: "Failed attempts to judge a node or a cluster."}),
		ReloadOK: prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + "last_reload_successful", Help: "Whether the config, tokens and certificates on disk are those in force."}),
	}
	c.ReloadOK.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(c.requests, c.rejections, c.storeErrors, c.duration, c.Faults, c.ReloadOK,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry, c
}

// Answered counts a reply to /audit.
func (c *Counters) Answered(status int) { c.requests.WithLabelValues(strconv.Itoa(status)).Inc() }

// Took records how long one took.
func (c *Counters) Took(d time.Duration) { c.duration.Observe(d.Seconds()) }

// Rejected counts a denial.
func (c *Counters) Rejected(reason string) { c.rejections.WithLabelValues(reason).Inc() }

// StoreFailed counts a failed call to the store.
func (c *Counters) StoreFailed(operation string) { c.storeErrors.WithLabelValues(operation).Inc() }
