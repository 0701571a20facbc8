package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
)

var metrics = common.DataSourceRef{Type: new("prometheus"), Uid: new("${prometheus}")}

// health takes the max of what every replica reads from the store, and the sum of what each counts for itself.
func health() *board {
	const cluster = `{cluster=~"$cluster"}`
	b := newBoard("health", "Health", "Whether the observer can see, store and judge. Silence elsewhere means nothing unless it can.").
		Time("now-3h", "now").
		WithVariable(datasourceVariable("prometheus", "Prometheus", "prometheus", "taint-observer-prometheus")).
		WithVariable(anyOf(variable("cluster", "Cluster", metrics, "label_values(taint_observer_last_event_age_seconds, cluster)")).AllValue(".*"))

	type line struct{ legend, expr string }
	graph := func(title, unit, description string, lines ...line) {
		panel := graphPanel(title, description, thirdWidth).Datasource(metrics).Unit(unit)
		for i, l := range lines {
			panel.WithTarget(prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Datasource(metrics).Range().Expr(l.expr).LegendFormat(l.legend))
		}
		b.WithPanel(panel)
	}
	worst := func(metric string) line {
		return line{"{{cluster}}", "topk(20, max by (cluster) (" + metric + cluster + "))"}
	}
	rate := func(label, selector string) line {
		return line{"{{" + label + "}}", "topk(20, sum by (" + label + ") (rate(" + selector + "[$__rate_interval])))"}
	}

	graph("Events", "cps", "Audit events taken in, relevant or not.", rate("cluster", "taint_observer_events_total"+cluster))
	graph("Age of the last event", "s", "A cluster that keeps rising has stopped sending.", worst("taint_observer_last_event_age_seconds"))
	graph("Delivery lag", "s", "How late events arrive. The settle time should be longer than its swings.", worst("taint_observer_delivery_lag_seconds"))
	graph("Judging lag", "s", "How far the watermark is behind, beyond the settle time.", worst("taint_observer_judging_lag_seconds"))
	graph("Held by a backlog", "s", "How far behind the slowest spool, partition or replica is. `observer doctor` names it.",
		line{"{{instance}}", "taint_observer_hold_seconds"})
	graph("Replicas", "none", "Those that the watermark waits for, and those that can read the store.",
		line{"waited for", "max(taint_observer_replicas)"}, line{"reading the store", "sum(taint_observer_store_up)"})
	graph("Node writes without a body", "none", "No fault can be found in these: see `observer policy`.", worst("taint_observer_node_writes_without_body"))
	graph("Unreadable records", "cps", "Records that were counted and skipped.", rate("cluster", "taint_observer_unreadable_records_total"+cluster))
	graph("Known gaps", "none", "Times when events are missing. There, confidence is at most medium, so nobody is paged.", worst("taint_observer_gaps"))
	graph("Nodes that cannot be judged", "none", "`observer doctor` names the error.", worst("taint_observer_faulty_nodes"))
	graph("Events turned away", "cps", "From one cluster too many, or from a cluster with a bad name.", rate("instance", "taint_observer_turned_away_events_total"))
	graph("Open findings", "none", "By kind, at medium confidence or more.",
		line{"{{kind}}", "sum by (kind) (max by (cluster, kind) (taint_observer_open_findings" + cluster + "))"})
	graph("Webhook requests", "reqps", "By status. An apiserver retries a refused batch for about 90 s, and then drops it.",
		rate("code", "taint_observer_intake_requests_total"))
	graph("Webhook reply time", "s", "99th percentile.",
		line{"p99", "histogram_quantile(0.99, sum by (le) (rate(taint_observer_intake_duration_seconds_bucket[$__rate_interval])))"})
	graph("Store errors", "cps", "Failed calls to the store.", rate("operation", "taint_observer_store_errors_total"))
	graph("Spool", "percentunit", "With ClickHouse. A full spool refuses batches.",
		line{"{{instance}}", "taint_observer_spool_bytes / taint_observer_spool_max_bytes"})
	graph("Kafka lag", "short", "Messages that the group has yet to store.",
		line{"partition {{partition}}", "topk(20, max by (partition) (taint_observer_kafka_lag_messages))"})
	graph("Kafka faults", "short", "Poison messages, and members that refuse to judge because they share a group and no store.",
		line{"poison messages", "sum(increase(taint_observer_kafka_poison_messages_total[$__rate_interval]))"},
		line{"divided members", "sum(taint_observer_kafka_divided)"})
	graph("Nodes held by a taint", "none", "Living nodes, by catalogue entry.",
		line{"{{taint}}", "sum by (taint) (max by (cluster, taint) (taint_observer_nodes_held" + cluster + "))"})
	graph("Memory", "bytes", "Of each replica.",
		line{"{{instance}}", "process_resident_memory_bytes and on (job, instance) taint_observer_store_up"})
	graph("CPU", "none", "Cores used by each replica.",
		line{"{{instance}}", "rate(process_cpu_seconds_total[$__rate_interval]) and on (job, instance) taint_observer_store_up"})
	return b
}
