package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
	"taintobserver/test/testrig/chrig"
	"taintobserver/test/testrig/kafkarig"
	"taintobserver/test/testrig/serverig"
)

// A real Prometheus scrapes a real server, so a query has a result only if its metrics and labels exist.
func TestEveryPromQLQueryHasAResult(t *testing.T) {
	program, topic := testrig.Program(t, "prometheus"), kafkarig.New(t, 1)
	observer := serverig.Start(t, testrig.Observer(t), "--data", t.TempDir(), "--settle", "1s", "--clickhouse", chrig.DSN(t),
		"--kafka-brokers", strings.Join(topic.Brokers, ","), "--kafka-topic", topic.Name, "--kafka-group", topic.Name)
	observer.Post("/audit/east", auditrig.List((&auditrig.Node{Name: "worker"}).Create(time.Now().Add(-time.Minute), auditrig.Unregistered)))

	address := testrig.FreeAddress(t)
	config := fmt.Sprintf("scrape_configs: [{job_name: observer, scrape_interval: 2s, static_configs: [{targets: [%q]}]}]", strings.TrimPrefix(observer.URL, "http://"))
	server := testrig.StartProcess(t, program, "--config.file", testrig.WriteFile(t, "prometheus.yaml", config),
		"--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)
	prometheus := serverig.Endpoint{T: t, URL: "http://" + address}

	// The variable's query is a function of Grafana's own.
	labelValues := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)
	grafana := strings.NewReplacer("$cluster", "east", "$__rate_interval", "5m")
	for title, query := range load(t, "health").queries() {
		expr := grafana.Replace(query.Expr + labelValues.ReplaceAllString(query.RawSQL, `$1{$2="east"}`))
		server.Await(func() error {
			body, err := prometheus.OK(http.MethodGet, "/api/v1/query?query="+url.QueryEscape(expr), nil)
			if err != nil {
				return err
			}
			var reply struct {
				Data struct {
					Result []struct{ Metric map[string]string }
				}
			}
			testrig.Check(t, json.Unmarshal([]byte(body), &reply))
			if len(reply.Data.Result) == 0 {
				return fmt.Errorf("%s: %s has no result", title, expr)
			}
			for _, label := range regexp.MustCompile(`\{\{(\w+)\}\}`).FindAllStringSubmatch(query.LegendFormat, -1) {
				if reply.Data.Result[0].Metric[label[1]] == "" {
					t.Errorf("%s: the legend names %s, which the result lacks", title, label[1])
				}
			}
			return nil
		})
	}
}
