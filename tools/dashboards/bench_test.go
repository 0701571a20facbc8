package main

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	store "taintobserver/store/clickhouse"
	"taintobserver/test/testrig"
	"taintobserver/test/testrig/chrig"
	"taintobserver/timeline"
)

// The fleet of the benchmark: 510,000 nodes in 1,000 clusters over 30 days, with 20 taint changes each.
const (
	benchNodes = 510_000
	// The nodes of the last day come in many small loads, which stay as the server's own merges leave them.
	settledNodes, settledLoad, recentLoad = 480_000, 40_000, 1000
)

// Each statement fills one table for the nodes n from {first} on.
const benchNode = `concat('cluster-', toString(n % 1000)) AS cluster_name,
	concat('ip-10-', toString(n % 251), '-', toString(intDiv(n, 251)), '.eu-central-1.compute.internal') AS node_name,
	toDateTime64({start:Int64} + intDiv(n * (30 * 86400 - 14400), 510000), 6, 'UTC') AS born,
	now() + INTERVAL 1 DAY AS expiry`

var benchRows = []string{
	// Five startup taints come and go in a node's first minutes, and later four other taints and a cordon. One row in a hundred is retracted.
	`INSERT INTO store_taint_changes (cluster, node, time, id, revision, retracted, expires, op, step, taint_key, taint_effect,
		writer, user, user_agent, mechanism, guard, audit_id, resource_version, node_uid, node_age)
	WITH {first:UInt64} + intDiv(number, 20) AS n, number % 20 AS i, ` + benchNode + `,
		multiIf(i < 5, i, i < 10, 20 + cityHash64(n, i) % 200, 600 * i) AS age,
		if(i < 10, i % 5, 5 + cityHash64(n, intDiv(i, 2)) % 45) AS k, concat('writer-', toString((k + i % 2) % 40)) AS who
	SELECT cluster_name, node_name, born + age, cityHash64(n, i), 1, 0, expiry, if(i < 5 OR i >= 10 AND i % 2 = 0, 'added', 'removed'), 'written',
		if(i < 18, concat('example.com/taint-', toString(k)), '` + timeline.CordonKey + `'), 'NoSchedule', who, concat('system:serviceaccount:kube-system:', who), concat(who, '/v1.0.0'),
		'merge-patch', ['none', 'resourceVersion', 'test'][1 + k % 3], toString(generateUUIDv4()), n * 20 + i, hex(sipHash128(n)), age
	FROM numbers({nodes:UInt64} * 20)`,

	`INSERT INTO store_taint_changes (cluster, node, time, id, revision, retracted, expires)
	WITH {first:UInt64} + number * 5 AS n, ` + benchNode + `
	SELECT cluster_name, node_name, born + 600 * 19, cityHash64(n, toUInt8(19)), 2, 1, expiry FROM numbers(intDiv({nodes:UInt64}, 5))`,

	// The node dashboard reads writes by key, so a tenth of the nodes is enough.
	`INSERT INTO store_facts (cluster, node, time, id, live, expires, kind, node_write, verb, code, writer, body)
	WITH {first:UInt64} + intDiv(number, 20) * 10 AS n, number % 20 AS i, ` + benchNode + `
	SELECT cluster_name, node_name, born + 30 * i, cityHash64(n, i), 1, expiry, 'write', 1, 'patch', 200, 'writer-1',
		concat('{"auditID":"', toString(generateUUIDv4()), '","state":{"taints":[{"key":"example.com/taint-1","effect":"NoSchedule"}]},"pad":"', repeat('x', 800), '"}')
	FROM numbers({nodes:UInt64} * 2)`,

	`INSERT INTO store_findings (cluster, node, id, revision, time, kind, change, confidence, severity, status, taint_key, culprit, victim, summary, body)
	WITH {first:UInt64} + number * 5 AS n, ` + benchNode + `, cityHash64(n, 1) AS h
	SELECT cluster_name, node_name, lower(substring(hex(h), 1, 12)), 1, born + 100, ['lost-update', 'orphaned-taint', 'scheduling-gap'][1 + h % 3], 'dropped',
		'high', ['critical', 'warning'][1 + h % 2], if(h % 7 = 0, 'open', 'resolved'), concat('example.com/taint-', toString(h % 50)),
		concat('writer-', toString(h % 40)), concat('writer-', toString(h % 37)), concat('A writer erased a taint on ', node_name), repeat('x', 2000)
	FROM numbers(intDiv({nodes:UInt64}, 5))`,

	`INSERT INTO store_nodes (cluster, name, revision, expires, heard, writers, writer_users, writer_programs, writer_keys, writer_mechanisms,
		writer_writes, writer_unguarded, writer_unreadable, writer_conflicts, writer_caused, writer_suffered)
	WITH {first:UInt64} + number AS n, ` + benchNode + `, arrayMap(i -> toString((n + 7 * i) % 40), range(5)) AS w
	SELECT cluster_name, node_name, 1, expiry, born + 14400, arrayMap(x -> 'writer-' || x, w), arrayMap(x -> 'system:serviceaccount:kube-system:writer-' || x, w),
		arrayMap(x -> 'writer-' || x, w), arrayMap(x -> 'example.com/taint-' || x, w), arrayMap(x -> 'merge-patch', w),
		[4, 4, 4, 4, 4], [4, 0, 0, 4, 0], [0, 0, 0, 0, 0], [0, 1, 0, 0, 0], [n % 2, 0, 0, 0, 0], [0, n % 2, 0, 0, 0]
	FROM numbers({nodes:UInt64})`,

	`INSERT INTO store_clusters SELECT concat('cluster-', toString(number)), {first:UInt64}, '{"watermark":"2026-01-01T00:00:00Z"}' FROM numbers(1000)`,
}

// BenchmarkQueries times every SQL query over all 30 days, clusters and taints of 10 million taint changes.
// It needs about 1 GB of disk and 2 GB of memory, and takes about a minute with -benchtime 3x.
func BenchmarkQueries(b *testing.B) {
	dsn := chrig.DSN(b)
	s, err := store.Open(dsn, store.Options{})
	testrig.Check(b, err)
	defer s.Close()
	_, err = s.Migrate(b.Context())
	testrig.Check(b, err)
	conn := chrig.Connect(b, dsn)

	end := time.Now().Truncate(time.Hour)
	start := end.AddDate(0, 0, -30)
	bounded := ch.Context(b.Context(), ch.WithSettings(ch.Settings{"max_memory_usage": 2 << 30, "max_execution_time": 120}))
	fill := func(from, to, step int) {
		for first := from; first < to; first += step {
			for _, insert := range benchRows {
				testrig.Check(b, conn.Exec(bounded, insert, ch.Named("first", first), ch.Named("nodes", step), ch.Named("start", start.Unix())))
			}
		}
	}
	fill(0, settledNodes, settledLoad)
	// The table does this by itself to a day that has had no insert for an hour.
	testrig.Check(b, conn.Exec(bounded, "OPTIMIZE TABLE store_taint_changes FINAL"))
	fill(settledNodes, benchNodes, recentLoad)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && chrig.Value[uint64](b, conn, "SELECT count() FROM system.merges") > 0; {
		time.Sleep(time.Second)
	}
	b.Logf("%d taint changes stand, in %d parts", chrig.Value[uint64](b, conn, "SELECT count() FROM taint_changes"),
		chrig.Value[uint64](b, conn, "SELECT count() FROM system.parts WHERE active AND database = currentDatabase() AND table = 'store_taint_changes'"))

	for _, name := range []string{"fleet", "writers", "node"} {
		d, chosen := load(b, name), selection{from: start, to: end}
		if name == "node" {
			chosen.values = map[string][]string{"cluster": {"cluster-0"}, "node": {"ip-10-0-0.eu-central-1.compute.internal"}}
		}
		queries := d.queries()
		for _, title := range slices.Sorted(maps.Keys(queries)) {
			b.Run(name+"/"+strings.ReplaceAll(title, " ", "-"), func(b *testing.B) {
				sql := d.expand(b, queries[title].RawSQL, chosen)
				for b.Loop() {
					if len(run(b, conn, sql).rows) == 0 {
						b.Fatal("no rows")
					}
				}
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/query")
			})
		}
	}
}
