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
// six partitions, up to the last commit. Run it with -benchtime 1x.
func BenchmarkKafka(b *testing.B) {
	binary := testrig.Observer(b)
	for _, perMessage := range []int{1, 100} {
		b.Run(fmt.Sprint(perMessage, "-per-message"), func(b *testing.B) {
			for b.Loop() {
				topic := kafkarig.New(b, 6)
				events, messages := fill(b, topic, 6, perMessage)
				s := start(b, binary, b.TempDir(), append(kafkaFlags(topic), "--clickhouse", chrig.DSN(b))...)
				began := time.Now()
				s.Await(func() error {
					if done := topic.Committed(b); done < messages {
						return fmt.Errorf("%d of %d messages are committed", done, messages)
					}
					return nil
				})
				b.ReportMetric(float64(events)/time.Since(began).Seconds(), "events/s")
				b.ReportMetric(float64(events)/processMetric(b, s, "cpu_seconds_total"), "events/observer-cpu-s")
				b.ReportMetric(processMetric(b, s, "resident_memory_bytes")/1e6, "MB")
				s.Crash()
			}
		})
	}
}

// BenchmarkJudging times one replica through a round of 100 clusters. In each, five nodes
// with 300 earlier writes have changed, and one of them has a new finding. Run it with -benchtime 1x.
func BenchmarkJudging(b *testing.B) {
	const clusters, nodes, history = 100, 5, 300
	dsn, topic := chrig.DSN(b), kafkarig.New(b, 1)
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
		send(round...)
		first := awaitFindings(1)
		b.ReportMetric(awaitFindings(clusters).Sub(first).Seconds()*1000/clusters, "ms/cluster")
	}
}
