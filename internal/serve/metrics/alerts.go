package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"taintobserver/detect"
	"taintobserver/internal/serve/alerting"
)

// maxAlertsPerKind caps the series of taint_observer_finding, and of taint_observer_warning.
const maxAlertsPerKind = 200

var (
	alertLabels     = []string{"id", "kind", "detail", "cluster", "node", "taint", "culprit", "server"}
	finding         = describe("finding", "A finding at high confidence that should alert now.", alertLabels...)
	warning         = describe("warning", "A finding at medium confidence that should warn now.", alertLabels...)
	findingOverflow = describe("finding_overflow", "Findings that should alert, and that the cap leaves out of taint_observer_finding.", "kind")
	warningOverflow = describe("warning_overflow", "Findings that should warn, and that the cap leaves out of taint_observer_warning.", "kind")
	// What can change while an alert is up has series of its own, since a new label would make a new alert.
	alertInfo  = describe("alert_info", "1, with the victim of a finding that alerts or warns, and the condition of its node.", "id", "victim", "condition")
	harmedPods = describe("alert_harmed_pods", "Pods that such a finding let onto its node, or evicted.", "id")
)

func (c *Collector) collectAlerts(out sink, now time.Time) {
	pages, warnings := map[detect.Kind][]*alerting.Alert{}, map[detect.Kind][]*alerting.Alert{}
	for i := range c.alerts {
		if a := &c.alerts[i]; a.Up(now, c.AlertAtLeast) && a.Alerts() {
			pages[a.Kind] = append(pages[a.Kind], a)
		} else if a.Up(now, c.AlertAtLeast) {
			warnings[a.Kind] = append(warnings[a.Kind], a)
		}
	}
	for _, rule := range detect.Rules() {
		if c.collectKind(out, finding, findingOverflow, rule.Kind, pages[rule.Kind]); rule.MayWarn() {
			c.collectKind(out, warning, warningOverflow, rule.Kind, warnings[rule.Kind])
		}
	}
}

// collectKind shares the cap among clusters and culprits, so that one flood cannot hide another's first finding.
func (c *Collector) collectKind(out sink, gauge, overflow *prometheus.Desc, kind detect.Kind, up []*alerting.Alert) {
	place, seen := map[*alerting.Alert]int{}, map[[2]string]int{}
	for _, a := range up {
		group := [2]string{a.Cluster, culprit(a)}
		place[a] = seen[group]
		seen[group]++
	}
	slices.SortStableFunc(up, func(a, b *alerting.Alert) int { return place[a] - place[b] })
	shown := up[:min(len(up), maxAlertsPerKind)]
	for _, a := range shown {
		out.gauge(gauge, 1, a.ID, string(kind), cmp.Or(a.Change, a.Reason), a.Cluster, a.Node, a.Taint.ID().String(), culprit(a), c.Server)
		out.gauge(alertInfo, 1, a.ID, cmp.Or(a.Victim, &detect.Party{}).Writer, string(a.Condition()))
		harm := cmp.Or(a.Harm, &detect.Harm{})
		out.gauge(harmedPods, float64(len(harm.Bound)+len(harm.Evicted)), a.ID)
	}
	out.gauge(overflow, float64(len(up)-len(shown)), string(kind))
}

// culprit is whom to group alerts by. Where no write is at fault, that is who should have acted.
func culprit(a *alerting.Alert) string {
	if a.Culprit != nil {
		return a.Culprit.Writer
	}
	return cmp.Or(a.Remover, "unknown")
}
