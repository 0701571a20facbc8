package fleet

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
	"taintobserver/test/testrig/chrig"
	"taintobserver/test/testrig/kafkarig"
	"taintobserver/test/testrig/serverig"
)

func TestTwoReplicasOnSixPartitionsAgreeWithReplay(t *testing.T) {
	t.Parallel()
	const partitions, stalled = 6, 4
	binary, captures, topic := testrig.Observer(t), newStream(t), kafkarig.NewFake(t, partitions)
	dsn, conn := newDatabase(t)
	flags := append(kafkaFlags(topic), "--clickhouse", dsn, "--replica-timeout", "10s", "--external-url", "https://observer.example.com")

	random, next := rand.New(rand.NewPCG(7, 7)), 0
	produce := func(count int) {
		for _, round := range captures.rounds[next : next+count] {
			var messages []*kgo.Record
			for _, cluster := range slices.Sorted(maps.Keys(round)) {
				for _, event := range round[cluster] {
					messages = append(messages, kafkarig.Message(random.IntN(partitions), event, "cluster", cluster))
				}
			}
			topic.Produce(t, messages...)
		}
		next += count
	}

	t.Log("a second replica joins, and takes half of the partitions and some of the clusters")
	dataOfA := t.TempDir()
	a := start(t, binary, dataOfA, flags...)
	produce(2)
	awaitCaughtUp(a)
	b := start(t, binary, t.TempDir(), flags...)
	produce(2)
	awaitSample(a, "kafka_owned_partitions 3")
	awaitSample(b, "kafka_owned_partitions 3")
	awaitCaughtUp(a)
	a.WaitJudged()
	judges := map[string]bool{}
	for _, cluster := range status(a).Clusters {
		judges[cluster.Judge] = true
	}
	if len(judges) != 2 {
		t.Errorf("the clusters are judged by %v, want both replicas", judges)
	}

	t.Log("one partition stalls, and no cluster is judged past what it holds")
	const watermarks = "SELECT arraySort(groupArray(concat(cluster, ' ', toString(assumeNotNull(watermark))))) FROM clusters"
	before := chrig.Value[[]string](t, conn, watermarks)
	resume := topic.Stall(stalled)
	a.Await(func() error {
		if problems := fmt.Sprint(status(a).Replicas); !strings.Contains(problems, fmt.Sprint("fetch partition ", stalled)) {
			return errors.New("the stall does not show in " + problems)
		}
		return nil
	})
	produce(6)
	for partition := range partitions {
		if partition != stalled {
			awaitSample(b, fmt.Sprintf(`kafka_lag_messages{partition="%d"} 0`, partition))
		}
	}
	time.Sleep(3 * settle)
	if during := chrig.Value[[]string](t, conn, watermarks); !slices.Equal(before, during) {
		t.Errorf("the watermarks moved from\n%v to\n%v", before, during)
	}
	resume()
	awaitCaughtUp(a)

	t.Log("one replica is killed in mid-stream, and the other takes over")
	produce(5)
	a.Crash()
	produce(rounds - next)
	awaitSample(b, "kafka_owned_partitions 6")
	awaitSample(b, "replicas 1")
	awaitCaughtUp(b)
	captures.check(t, b, conn)

	t.Log("it comes back, and a new clobber is one alert on both")
	a = start(t, binary, dataOfA, flags...)
	for i, event := range auditrig.NewClobber("worker", time.Now().Add(-time.Minute)) {
		topic.Produce(t, kafkarig.Message(i, event, "cluster", "live"))
	}
	var alerts [2][]string
	for i, s := range []*serverig.Server{a, b} {
		s.Await(func() error {
			alerts[i] = slices.DeleteFunc(samples(s, "finding{"), func(line string) bool { return !strings.Contains(line, `cluster="live"`) })
			if len(alerts[i]) == 0 {
				return errors.New("no alert")
			}
			return nil
		})
	}
	if len(alerts[0]) != 1 || !slices.Equal(alerts[0], alerts[1]) {
		t.Errorf("the replicas export %q, want the same one alert", alerts)
	}
}

func TestMembersWithoutASharedStoreRefuseToJudge(t *testing.T) {
	t.Parallel()
	binary, topic := testrig.Observer(t), kafkarig.New(t, 2)
	a, b := start(t, binary, t.TempDir(), kafkaFlags(topic)...), start(t, binary, t.TempDir(), kafkaFlags(topic)...)
	awaitSample(a, "kafka_divided 1")
	awaitSample(b, "kafka_divided 1")
	for i, event := range auditrig.NewClobber("worker", time.Now().Add(-time.Minute)) {
		topic.Produce(t, kafkarig.Message(i%2, event))
	}
	time.Sleep(2 * settle)
	for _, s := range []*serverig.Server{a, b} {
		if got := s.Findings(""); len(got.Findings) > 0 || !strings.Contains(fmt.Sprint(got.Coverage.Warnings), "several members") {
			t.Errorf("%d findings, with the warnings %v; want none, and the reason", len(got.Findings), got.Coverage.Warnings)
		}
	}

	testrig.Check(t, b.StopWith(syscall.SIGTERM))
	awaitCaughtUp(a)
	a.WaitJudged()
	if got := a.Findings("").Findings; len(got) != 1 || got[0].Culprit.Writer != "operator" {
		t.Errorf("the member that remains found %+v, want the clobber", got)
	}
}
