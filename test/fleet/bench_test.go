package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
	"taintobserver/test/testrig/chrig"
	"taintobserver/test/testrig/kafkarig"
	"taintobserver/test/testrig/serverig"
)

// Each copy of a capture is a cluster.
const copies = 25

func fill(b *testing.B, topic *kafkarig.Topic, partitions, perMessage int) (events, messages int64) {
	topic.Connect(b, kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(4<<20))
	for _, name := range auditrig.MixNames {
		capture := auditrig.Load(b, testrig.Capture(name))
		values := capture
		if perMessage > 1 {
			values = nil
			for list := range slices.Chunk(capture, perMessage) {
				values = append(values, auditrig.List(list...))
			}
		}
		for n := range copies {
			var records []*kgo.Record
			for i, value := range values {
				records = append(records, kafkarig.Message(i%partitions, value, "cluster", fmt.Sprint(name, "-", n)))
			}
			topic.Produce(b, records...)
			events, messages = events+int64(len(capture)), messages+int64(len(values))
		}
	}
	return events, messages
}

func processMetric(b *testing.B, s *serverig.Server, name string) float64 {
	_, rest, _ := strings.Cut(s.Get("/metrics"), "\nprocess_"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	testrig.Check(b, err)
	return value
}

// BenchmarkKafka times one replica through a backlog of half a million events on
// six partitions: up to the last commit, and until all of it is judged. Run it with -benchtime 1x.
func BenchmarkKafka(b *testing.B) {
	binary := testrig.Observer(b)
	for _, perMessage := range []int{1, 100} {
		b.Run(fmt.Sprint(perMessage, "-per-message"), func(b *testing.B) {
			for b.Loop() {
				topic := kafkarig.New(b, 6)
				events, messages := fill(b, topic, 6, perMessage)
				dsn := chrig.Native(b)(b)
				s := start(b, binary, b.TempDir(), append(kafkaFlags(topic), "--clickhouse", dsn)...)
				began := time.Now()
				s.Await(func() error {
					time.Sleep(100 * time.Millisecond)
					if done := topic.Committed(b); done < messages {
						return fmt.Errorf("%d of %d messages are committed", done, messages)
					}
					return nil
				})
				b.ReportMetric(float64(events)/time.Since(began).Seconds(), "stored-events/s")
				awaitCaughtUp(s)
				s.WaitJudged()
				b.ReportMetric(float64(events)/time.Since(began).Seconds(), "judged-events/s")
				conn := chrig.Connect(b, dsn)
				b.ReportMetric(float64(events), "events")
				b.ReportMetric(float64(chrig.Value[uint64](b, conn, "SELECT sum(node_writes) FROM clusters")), "node-writes")
				b.ReportMetric(float64(chrig.Value[uint64](b, conn, "SELECT count() FROM findings")), "findings")
				b.ReportMetric(float64(events)/processMetric(b, s, "cpu_seconds_total"), "events/observer-cpu-s")
				b.ReportMetric(processMetric(b, s, "resident_memory_bytes")/1e6, "MB")
				s.Crash()
			}
		})
	}
}

// BenchmarkJudging times one replica through a round of 100 clusters. In each, five nodes
// with 300 earlier writes have changed, and one of them has a new finding.
// It counts from sending the events to the last finding. Run it with -benchtime 1x.
func BenchmarkJudging(b *testing.B) {
	const clusters, nodes, history = 100, 5, 300
	dsn, topic := chrig.Native(b)(b), kafkarig.New(b, 1)
	s := start(b, testrig.Observer(b), b.TempDir(), append(kafkaFlags(topic), "--clickhouse", dsn)...)
	conn := chrig.Connect(b, dsn)

	// Every cluster gets the same events.
	send := func(events ...auditrig.Event) {
		var messages []*kgo.Record
		for cluster := range clusters {
			messages = append(messages, kafkarig.Message(0, auditrig.List(events...), "cluster", fmt.Sprint("cluster-", cluster)))
		}
		topic.Produce(b, messages...)
	}
	awaitFindings := func(want int) time.Time {
		s.Await(func() error {
			time.Sleep(100 * time.Millisecond)
			if got := chrig.Value[uint64](b, conn, "SELECT count() FROM store_findings"); int(got) < want {
				return fmt.Errorf("%d findings of %d", got, want)
			}
			return nil
		})
		return time.Now()
	}

	var round []auditrig.Event
	now := time.Now().Add(-time.Minute)
	for i := range nodes {
		node, born := &auditrig.Node{Name: fmt.Sprint("node-", i)}, now.Add(-2*history*time.Minute)
		events := []auditrig.Event{node.Create(born)}
		for minute := range history {
			events = append(events, node.Touch(born.Add(time.Duration(minute+1)*time.Minute)))
		}
		if send(events...); i == 0 {
			round = append(round, node.Clobber(now)...)
		} else {
			round = append(round, node.Touch(now))
		}
	}
	awaitCaughtUp(s)
	s.WaitJudged()
	for b.Loop() {
		began := time.Now()
		send(round...)
		b.ReportMetric(awaitFindings(clusters).Sub(began).Seconds()*1000/clusters, "ms/cluster")
	}
}

// BenchmarkIdle counts the statements that a replica with nothing to do sends to ClickHouse. Run it with -benchtime 1x.
func BenchmarkIdle(b *testing.B) {
	dsn := chrig.Native(b)(b)
	s := start(b, testrig.Observer(b), b.TempDir(), "--clickhouse", dsn)
	s.Post("/audit", auditrig.List(auditrig.NewClobber("worker", time.Now())...))
	time.Sleep(time.Minute)
	conn := chrig.Connect(b, dsn)
	statements := func() uint64 {
		return chrig.Value[uint64](b, conn, "SELECT value FROM system.events WHERE event = 'Query'")
	}
	for b.Loop() {
		before := statements()
		time.Sleep(time.Minute)
		b.ReportMetric(float64(statements()-before-1), "statements/min")
	}
}
