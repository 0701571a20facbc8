package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
)

func node() *board {
	const inRange = "$__timeFilter_ms(time) AND " + isNode + " AND " + inTaints
	// Grafana renders an annotation's text as HTML.
	annotations := dashboard.NewAnnotationQueryBuilder().Name("Findings").Enable(true).IconColor("red").Datasource(clickhouse).Target(rows(`
			SELECT time, concat(kind, ' ', id) AS title, encodeXMLComponent(summary) AS text, concat(severity, ',', confidence, ',', status) AS tags
			FROM findings
			WHERE ` + inRange + `
			ORDER BY time
			LIMIT 500`))

	return newBoard("node", "Node", "One node's taints over time, with its findings and its writes.").
		WithVariable(clickhouseVariable()).
		WithVariable(variable("cluster", "Cluster", clickhouse, "SELECT cluster FROM clusters ORDER BY cluster")).
		WithVariable(variable("node", "Node", clickhouse, "SELECT node FROM nodes WHERE "+isCluster+" AND (NOT gone OR heard >= $__fromTime_ms) ORDER BY node")).
		WithVariable(taintsVariable(isNode)).
		Annotation(annotations).
		WithPanel(taintTimeline()).
		WithPanel(tablePanel("Taints now", "As last heard. One that was set before the oldest kept change shows only here.", fullWidth, `
			SELECT heard AS last_heard, gone, arrayStringConcat(taints, ', ') AS taints FROM nodes WHERE `+isNode).Height(4)).
		WithPanel(findingsPanel("Findings", "Those in the time range, and all that are open.",
			"(status = 'open' OR $__timeFilter_ms(time)) AND "+isNode+" AND "+inTaints, "time DESC")).
		WithPanel(tablePanel("Taint changes", "A change with no writer showed in a later response; its own write is not in the log.", fullWidth, `
			SELECT time, `+worded("op")+` AS change, taint_key AS taint, taint_value AS value, taint_effect AS effect, writer, mechanism, guard, step,
				toString(resource_version) AS version, audit_id
			FROM taint_changes
			WHERE `+inRange+`
			ORDER BY time DESC, ordinal DESC
			LIMIT 1000`).
			OverrideByName("guard", coloured(map[string]string{"none": "orange"}))).
		WithPanel(tablePanel("Writes", "Every create, update, patch and delete of the node, the refused ones too.", fullWidth, `
			SELECT time, verb, code, writer, form, toString(resource_version) AS version,
				if(response_logged, arrayStringConcat(taints, ', '), '(not logged)') AS taints_after, message, user_agent, audit_id
			FROM node_writes
			WHERE $__timeFilter_ms(time) AND `+isNode+`
			ORDER BY time DESC
			LIMIT 1000`))
}

// taintTimeline moves the last change before the range to its start, so that a lane begins in the right state.
func taintTimeline() *statetimeline.PanelBuilder {
	type naming struct {
		AsLabels bool `json:"asLabels"`
	}
	type partition struct {
		Fields []string `json:"fields"`
		Naming naming   `json:"naming"`
	}
	return statetimeline.NewPanelBuilder().Title("Taints").Description("One lane for each key and effect, and one for the cordon. The marks are findings.").
		Span(fullWidth).Height(10).Datasource(clickhouse).
		WithTarget(rows(`
			SELECT greatest(time, $__fromTime_ms) AS since, concat(taint_key, ':', taint_effect) AS taint,
				argMax(`+worded("if(op = 'removed', 'off', 'on')")+`, (time, ordinal)) AS state
			FROM taint_changes
			WHERE time <= $__toTime_ms AND `+isNode+` AND `+inTaints+`
			GROUP BY since, taint
			ORDER BY since, taint`)).
		WithTransformation(dashboard.DataTransformerConfig{Id: "partitionByValues", Options: partition{[]string{"taint"}, naming{true}}}).
		OverrideByFieldType("string", properties{{Id: "displayName", Value: "${__field.labels.taint}"}}).
		Mappings(colourMappings(map[string]string{"on": "orange", "off": "transparent", "cordoned": "purple", "uncordoned": "transparent"})).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdFixed).FixedColor("orange")).
		MergeValues(true).ShowValue(common.VisibilityModeNever).AlwaysSpanNulls().FillOpacity(80).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(false))
}
