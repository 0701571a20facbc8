package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// A dashboard's grid is 24 wide.
const (
	fullWidth    = 24
	halfWidth    = 12
	thirdWidth   = 8
	quarterWidth = 6
)

type properties = []dashboard.DynamicConfigValue

func tablePanel(title, description string, width uint32, sql string) *table.PanelBuilder {
	return table.NewPanelBuilder().Title(title).Description(description).Span(width).Height(9).
		Datasource(clickhouse).WithTarget(rows(sql)).Filterable(true).NoValue("-")
}

// statPanel shows one number, which turns the given colour from one upwards.
func statPanel(title, description, colour, sql string) *stat.PanelBuilder {
	steps := []dashboard.Threshold{{Color: "text"}, {Value: new(1.0), Color: colour}}
	return stat.NewPanelBuilder().Title(title).Description(description).Span(quarterWidth).Height(4).
		Datasource(clickhouse).WithTarget(rows(sql)).GraphMode(common.BigValueGraphModeNone).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps))
}

func graphPanel(title, description string, width uint32) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Title(title).Description(description).Span(width).Height(8).Min(0).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
}

// barsPanel stacks counts over time, one series for each value of the column label.
func barsPanel(title, description, label, sql string) *timeseries.PanelBuilder {
	return graphPanel(title, description, fullWidth).Datasource(clickhouse).WithTarget(series(sql)).
		DisplayName("${__field.labels." + label + "}").MaxDataPoints(200).Decimals(0).
		DrawStyle(common.GraphDrawStyleBars).FillOpacity(80).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
}

type dataLink struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

const nodeURL = "/d/" + tag + "-node?${clickhouse:queryparam}&var-cluster=${__data.fields.cluster:percentencode}&var-node=${__data.fields.node:percentencode}"

// aroundFinding selects the two columns that findingsPanel makes a time range of.
const aroundFinding = "toString(toUnixTimestamp64Milli(time) - 600000) AS link_from, toString(toUnixTimestamp64Milli(time) + 1200000) AS link_to"

// findingsPanel links each row's node to its dashboard, at the time of the finding.
func findingsPanel(title, description, where, order string) *table.PanelBuilder {
	link := dataLink{"Show this node", nodeURL + "&from=${__data.fields.link_from}&to=${__data.fields.link_to}"}
	return tablePanel(title, description, fullWidth, `
			SELECT time, severity, confidence, status, kind, concat(change, reason) AS detail, cluster, node, taint_key AS taint, culprit, summary,
				JSONExtractString(json, 'acknowledged', 'by') AS acknowledged_by, id,
				`+aroundFinding+`
			FROM findings
			WHERE `+where+`
			ORDER BY `+order+`
			LIMIT 500`).
		OverrideByName("node", properties{{Id: "links", Value: []dataLink{link}}}).
		OverrideByName("summary", properties{{Id: "custom.width", Value: 600}, {Id: "custom.inspect", Value: true}}).
		OverrideByName("severity", coloured(map[string]string{"critical": "red", "warning": "orange"})).
		OverrideByRegexp("link_.*", properties{{Id: "custom.hidden", Value: true}})
}

func coloured(colours map[string]string) properties {
	type cellOptions struct {
		Type string `json:"type"`
	}
	return properties{
		{Id: "mappings", Value: colourMappings(colours)},
		{Id: "color", Value: dashboard.FieldColor{Mode: dashboard.FieldColorModeIdFixed, FixedColor: new("text")}},
		{Id: "custom.cellOptions", Value: cellOptions{"color-text"}},
	}
}

func colourMappings(colours map[string]string) []dashboard.ValueMapping {
	options := map[string]dashboard.ValueMappingResult{}
	for value, colour := range colours {
		options[value] = dashboard.ValueMappingResult{Color: &colour}
	}
	return valueMappings(options)
}

func valueMappings(options map[string]dashboard.ValueMappingResult) []dashboard.ValueMapping {
	return []dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: options}}}
}
