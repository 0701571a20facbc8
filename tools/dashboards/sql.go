package main

import (
	"errors"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"taintobserver/timeline"
)

const clickhousePlugin = "grafana-clickhouse-datasource"

var clickhouse = common.DataSourceRef{Type: new(clickhousePlugin), Uid: new("${clickhouse}")}

// Conditions on the dashboards' variables. Grafana's sqlstring leaves a backslash
// as it is, so a list offers no value that has one, and a single value goes percent-encoded.
const (
	inClusters = "$__conditionalAll(cluster IN (${cluster:sqlstring}), $cluster)"
	inTaints   = "$__conditionalAll(taint_key IN (${taint:sqlstring}), $taint)"
	isCluster  = "cluster = decodeURLComponent('${cluster:percentencode}')"
	isNode     = isCluster + " AND node = decodeURLComponent('${node:percentencode}')"
)

// A cordon is stored as a taint, and shown in its own words.
const isCordon = "taint_key = '" + timeline.CordonKey + "'"

// worded gives the cordon's word for a change of the cordon, and otherwise the given expression.
func worded(otherwise string) string {
	return "multiIf(NOT " + isCordon + ", " + otherwise + ", op = 'removed', 'uncordoned', 'cordoned')"
}

func quotable(column string) string { return "position(" + column + ", char(92)) = 0" }

// Values of sqlQuery.Format.
const (
	formatTimeSeries = 0
	formatTable      = 1
)

// sqlQuery is the plugin's CHSqlQuery, which the SDK lacks. It is its own builder.
type sqlQuery struct {
	RefID      string               `json:"refId"`
	Datasource common.DataSourceRef `json:"datasource"`
	// Without a PluginVersion of 4 or more, the editor takes the query for one of version 3 and converts it.
	PluginVersion string `json:"pluginVersion"`
	EditorType    string `json:"editorType"`
	QueryType     string `json:"queryType"`
	Format        int    `json:"format"`
	RawSQL        string `json:"rawSql"`
}

func rows(sql string) sqlQuery {
	return sqlQuery{
		RefID: "A", Datasource: clickhouse, PluginVersion: "4.20.0", EditorType: "sql",
		QueryType: "table", Format: formatTable, RawSQL: dedent(sql),
	}
}

// series wants the columns time, label and value, in order of time.
func series(sql string) sqlQuery {
	q := rows(sql)
	q.QueryType, q.Format = "timeseries", formatTimeSeries
	return q
}

func dedent(sql string) string {
	return strings.ReplaceAll(strings.TrimSpace(strings.ReplaceAll(sql, "\n\t\t\t", "\n")), "\t", "  ")
}

func (q sqlQuery) Build() (variants.Dataquery, error)   { return q, nil }
func (q sqlQuery) ImplementsDataqueryVariant()          {}
func (q sqlQuery) DataqueryType() string                { return clickhousePlugin }
func (q sqlQuery) Equals(other variants.Dataquery) bool { return other == variants.Dataquery(q) }

func (q sqlQuery) Validate() error {
	if q.RawSQL == "" {
		return errors.New("a query has no SQL")
	}
	return nil
}

func datasourceVariable(name, label, plugin, provisioned string) *dashboard.DatasourceVariableBuilder {
	return dashboard.NewDatasourceVariableBuilder(name).Label(label).Type(plugin).Current(option(provisioned))
}

func clickhouseVariable() *dashboard.DatasourceVariableBuilder {
	return datasourceVariable("clickhouse", "ClickHouse", clickhousePlugin, "taint-observer-clickhouse")
}

func option(value string) dashboard.VariableOption {
	return dashboard.VariableOption{Text: dashboard.StringOrArrayOfString{String: &value}, Value: dashboard.StringOrArrayOfString{String: &value}}
}

func variable(name, label string, from common.DataSourceRef, query string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(from).
		Query(dashboard.StringOrMap{String: new(dedent(query))}).Refresh(dashboard.VariableRefreshOnTimeRangeChanged)
}

func anyOf(v *dashboard.QueryVariableBuilder) *dashboard.QueryVariableBuilder {
	return v.Multi(true).IncludeAll(true).Current(option("$__all"))
}

func clustersVariable() *dashboard.QueryVariableBuilder {
	return anyOf(variable("cluster", "Cluster", clickhouse, "SELECT cluster FROM clusters WHERE "+quotable("cluster")+" ORDER BY cluster"))
}

func taintsVariable(where string) *dashboard.QueryVariableBuilder {
	return anyOf(variable("taint", "Taint", clickhouse,
		"SELECT taint_key FROM taint_changes WHERE "+where+" GROUP BY taint_key HAVING "+quotable("taint_key")+" ORDER BY taint_key LIMIT 1000"))
}
