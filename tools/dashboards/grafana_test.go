package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"taintobserver/test/testrig"
)

// This file does to a query what Grafana and version 4.20 of the ClickHouse plugin do.

type target struct {
	RawSQL, Expr, LegendFormat string
	Format                     json.RawMessage
}

// document is what the tests read of a dashboard's file.
type document struct {
	UID    string
	Panels []struct {
		Title   string
		Targets []target
	}
	Templating struct {
		List []struct {
			Name, Type, Query string
			Multi             bool
		}
	}
	Annotations struct {
		List []struct {
			Name   string
			Target target
		}
	}
}

func readFile(t testing.TB, parts ...string) []byte {
	text, err := os.ReadFile(testrig.Path(append([]string{"dashboards"}, parts...)...))
	testrig.Check(t, err)
	return text
}

func load(t testing.TB, name string) (d document) {
	testrig.Check(t, json.NewDecoder(bytes.NewReader(readFile(t, name+".json"))).Decode(&d))
	return d
}

// queries returns every query of a dashboard, by the title of its panel, or by $variable, or by @annotation.
func (d document) queries() map[string]target {
	all := map[string]target{}
	for _, panel := range d.Panels {
		for i, q := range panel.Targets {
			all[panel.Title+strings.Repeat("+", i)] = q
		}
	}
	for _, v := range d.Templating.List {
		if v.Type == "query" {
			all["$"+v.Name] = target{RawSQL: v.Query}
		}
	}
	for _, a := range d.Annotations.List {
		all["@"+a.Name] = a.Target
	}
	return all
}

// selection is what a user has chosen. A variable with no values is at All.
type selection struct {
	from, to time.Time
	values   map[string][]string
}

var (
	// The plugin splits the arguments at a comma outside all inner parentheses.
	conditionalAll = regexp.MustCompile(`\$__conditionalAll\(((?:[^(),]|\((?:[^()]|\([^()]*\))*\))*), \$(\w+)\)`)
	variableUse    = regexp.MustCompile(`\$\{(\w+):(\w+)\}`)
	timeMacro      = regexp.MustCompile(`\$__(\w+)(?:\((\w+)\))?`)
)

func (d document) expand(t testing.TB, sql string, s selection) string {
	t.Helper()
	multi := map[string]bool{}
	for _, v := range d.Templating.List {
		multi[v.Name] = v.Multi
	}
	replace := func(pattern *regexp.Regexp, with func(first, second string) string) {
		sql = pattern.ReplaceAllStringFunc(sql, func(match string) string {
			parts := pattern.FindStringSubmatch(match)
			return with(parts[1], parts[2])
		})
	}
	replace(conditionalAll, func(condition, name string) string {
		if !multi[name] {
			t.Errorf("$%s has no All in %s", name, d.UID)
		}
		if len(s.values[name]) == 0 {
			return "1=1"
		}
		return condition
	})
	replace(variableUse, func(name, format string) string {
		values := s.values[name]
		switch isMulti, defined := multi[name]; {
		case defined && format == "percentencode" && !isMulti:
			return strings.ReplaceAll(url.QueryEscape(values[0]), "+", "%20")
		case defined && format == "sqlstring" && isMulti:
			escaped := strings.NewReplacer("'", "''", `"`, `\"`, "\x00", "','").Replace(strings.Join(values, "\x00"))
			return "'" + escaped + "'"
		}
		t.Errorf("cannot expand ${%s:%s} in %s", name, format, d.UID)
		return ""
	})
	from, to := fmt.Sprintf("fromUnixTimestamp64Milli(%d)", s.from.UnixMilli()), fmt.Sprintf("fromUnixTimestamp64Milli(%d)", s.to.UnixMilli())
	replace(timeMacro, func(name, column string) string {
		switch name {
		case "fromTime_ms":
			return from
		case "toTime_ms":
			return to
		case "timeFilter_ms":
			return fmt.Sprintf("%s >= %s AND %s <= %s", column, from, column, to)
		case "timeInterval":
			return fmt.Sprintf("toStartOfInterval(toDateTime(%s), INTERVAL %d second)", column, max(s.to.Sub(s.from)/200/time.Second, 1))
		}
		t.Errorf("unknown macro $__%s in %s", name, d.UID)
		return ""
	})
	return sql
}

// frame is the result of a query.
type frame struct {
	columns []string
	kinds   []string
	rows    []map[string]string
}

// run runs a query as the read-only user would.
func run(t testing.TB, conn ch.Conn, sql string) (f frame) {
	t.Helper()
	// The plugin sets this on every query.
	rows, err := conn.Query(ch.Context(t.Context(), ch.WithSettings(ch.Settings{"max_execution_time": 60})), sql)
	if err != nil {
		t.Fatalf("%s\n%v", sql, err)
	}
	defer rows.Close()
	f.columns = rows.Columns()
	var cells []any
	for _, column := range rows.ColumnTypes() {
		f.kinds = append(f.kinds, fieldKind(column.DatabaseTypeName()))
		cells = append(cells, reflect.New(column.ScanType()).Interface())
	}
	for rows.Next() {
		testrig.Check(t, rows.Scan(cells...))
		row := map[string]string{}
		for i, cell := range cells {
			switch value := reflect.Indirect(reflect.ValueOf(cell).Elem()); {
			case !value.IsValid():
			case value.Type() == reflect.TypeFor[time.Time]():
				row[f.columns[i]] = stamp(value.Interface().(time.Time))
			default:
				row[f.columns[i]] = fmt.Sprint(value)
			}
		}
		f.rows = append(f.rows, row)
	}
	testrig.Check(t, rows.Err())
	return f
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000000") }

func fieldKind(columnType string) string {
	inner := strings.TrimPrefix(strings.TrimPrefix(columnType, "LowCardinality("), "Nullable(")
	for prefix, kind := range map[string]string{"DateTime": "time", "String": "string", "Bool": "bool", "UInt": "number", "Int": "number", "Float": "number"} {
		if strings.HasPrefix(inner, prefix) {
			return kind
		}
	}
	return "other"
}
