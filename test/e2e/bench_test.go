//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
	"taintobserver/test/testrig/serverig"
)

// Run these with -benchtime 1x. The sender shares the machine with the server, which judges while it receives.

const batchSize = 400

// mix is an endless stream of an apiserver's batches.
type mix struct{ round []mixBatch }

type mixBatch struct {
	template []byte
	capture  int
	events   int
}

func newMix(b *testing.B) *mix {
	m := &mix{}
	for i, name := range auditrig.MixNames {
		text, err := auditrig.Template(name)
		testrig.Check(b, err)
		for events := range slices.Chunk(bytes.Split(bytes.TrimSpace(text), []byte("\n")), batchSize) {
			m.round = append(m.round, mixBatch{auditrig.List(events...), i, len(events)})
		}
	}
	return m
}

// send posts batches until they hold the given number of events: as fast as four senders can or, given a rate, on schedule however slow the replies.
func (m *mix) send(b *testing.B, s *serverig.Server, events int, perSecond float64) (sent int, replies []time.Duration) {
	var senders errgroup.Group
	var mu sync.Mutex
	if senders.SetLimit(4); perSecond > 0 {
		senders.SetLimit(48)
	}
	began := time.Now()
	for i := 0; sent < events; i++ {
		batch, due := m.round[i%len(m.round)], time.Now()
		if perSecond > 0 {
			due = began.Add(time.Duration(float64(sent) / perSecond * float64(time.Second)))
			time.Sleep(time.Until(due))
		}
		sent += batch.events
		senders.Go(func() error {
			_, err := s.OK(http.MethodPost, "/audit", auditrig.Copy(batch.template, i/len(m.round)*len(auditrig.MixNames)+batch.capture))
			mu.Lock()
			defer mu.Unlock()
			replies = append(replies, time.Since(due))
			return err
		})
	}
	testrig.Check(b, senders.Wait())
	slices.Sort(replies)
	return sent, replies
}

// megabytes reads VmHWM, the most memory that the server has had resident, or VmRSS, what it has now.
func megabytes(b *testing.B, s *serverig.Server, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid))
	testrig.Check(b, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	kibibytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	testrig.Check(b, err)
	return kibibytes * 1024 / 1e6
}

func storeMegabytes(b *testing.B, data, pattern string) (total float64) {
	paths, err := filepath.Glob(filepath.Join(data, pattern))
	testrig.Check(b, err)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			total += float64(info.Size()) / 1e6
		}
	}
	return total
}

func BenchmarkThroughput(b *testing.B) {
	m := newMix(b)
	for b.Loop() {
		data := b.TempDir()
		s := serve(b, data)
		began := time.Now()
		sent, _ := m.send(b, s, 1_000_000, 0)
		b.ReportMetric(float64(sent)/time.Since(began).Seconds(), "acked-events/s")
		b.ReportMetric(float64(sent)/cpuSeconds(b, s), "acked-events/cpu-s")
		s.WaitJudged()
		b.ReportMetric(float64(sent)/time.Since(began).Seconds(), "judged-events/s")
		b.ReportMetric(float64(s.Findings("limit=1").Coverage.Nodes), "nodes")
		b.ReportMetric(megabytes(b, s, "VmHWM"), "peak-MB")
		b.ReportMetric(storeMegabytes(b, data, "observer.db"), "file-MB")
		s.Crash()
	}
}

// BenchmarkLatency sends the mix at the default ceiling of three apiservers, and meanwhile times clobbers in another cluster.
func BenchmarkLatency(b *testing.B) {
	const settle, perSecond, seconds = 2 * time.Second, 12_000, 30
	m := newMix(b)
	for b.Loop() {
		s := serve(b, b.TempDir(), "--settle", settle.String())
		var slowest time.Duration
		var probes errgroup.Group
		probes.Go(func() error {
			for i, end := 0, time.Now().Add(seconds*time.Second); time.Now().Before(end); i++ {
				node, began := fmt.Sprint("n", i), time.Now()
				_, err := s.OK(http.MethodPost, "/audit/probe", auditrig.List(auditrig.NewClobber(node, began)...))
				for body := ""; err == nil && !strings.Contains(body, "lost-update") && time.Since(began) < testrig.Patience; time.Sleep(20 * time.Millisecond) {
					body, err = s.OK(http.MethodGet, "/api/v1/findings?cluster=probe&node="+node, nil)
				}
				if slowest = max(slowest, time.Since(began)-settle); err != nil {
					return err
				}
			}
			return nil
		})
		_, replies := m.send(b, s, perSecond*seconds, perSecond)
		testrig.Check(b, probes.Wait())
		b.ReportMetric(replies[len(replies)/2].Seconds()*1000, "p50-reply-ms")
		b.ReportMetric(replies[len(replies)*99/100].Seconds()*1000, "p99-reply-ms")
		b.ReportMetric(slowest.Seconds()*1000, "worst-ms-after-settle")
		s.Crash()
	}
}

// BenchmarkDay gives 5,000 nodes a day of history, with a write each every half hour, and then restarts the server on it.
func BenchmarkDay(b *testing.B) {
	const nodeCount, period = 5000, 30 * time.Minute
	for b.Loop() {
		data := b.TempDir()
		s := serve(b, data)
		nodes := make([]auditrig.Node, nodeCount)
		for at := time.Now().Add(-24*time.Hour - period); time.Since(at) > period; at = at.Add(period) {
			var events []auditrig.Event
			for i := range nodes {
				if n := &nodes[i]; n.Name == "" {
					n.Name = fmt.Sprint("node-", i)
					events = append(events, n.Create(at, auditrig.Unregistered), n.Set(at.Add(time.Second), "karpenter"))
				} else {
					events = append(events, n.Touch(at))
				}
			}
			for batch := range slices.Chunk(events, batchSize) {
				s.Post("/audit", auditrig.List(batch...))
			}
		}
		s.WaitJudged()
		b.ReportMetric(megabytes(b, s, "VmHWM"), "peak-MB")
		b.ReportMetric(storeMegabytes(b, data, "observer.db")*1e6/float64(s.Findings("").Coverage.NodeWrites), "bytes/write")
		s.Crash()
		began := time.Now()
		s = serve(b, data)
		b.ReportMetric(time.Since(began).Seconds(), "restart-to-listen-s")
		s.WaitJudged()
		b.ReportMetric(time.Since(began).Seconds(), "restart-to-judged-s")
		b.ReportMetric(megabytes(b, s, "VmHWM"), "restart-peak-MB")
		s.Crash()
	}
}

// BenchmarkChurn has 100,000 nodes come and go, 2,000 a second, under a cap of 64 MiB (67.1 MB).
func BenchmarkChurn(b *testing.B) {
	const total, perBatch, perSecond = 100_000, 100, 2000
	for b.Loop() {
		data := b.TempDir()
		s := serve(b, data, "--max-size", "64MiB")
		var file, folder float64
		pace := time.NewTicker(time.Second * perBatch / perSecond)
		for done := 0; done < total; <-pace.C {
			var events []auditrig.Event
			for range perBatch {
				done++
				n, at := &auditrig.Node{Name: fmt.Sprint("node-", done)}, time.Now()
				events = append(events, n.Create(at.Add(-30*time.Millisecond), auditrig.Unregistered), n.Set(at.Add(-20*time.Millisecond), "karpenter"),
					n.Set(at.Add(-10*time.Millisecond), "autoscaler", auditrig.Draining), n.Delete(at))
			}
			s.Post("/audit", auditrig.List(events...))
			file, folder = max(file, storeMegabytes(b, data, "observer.db")), max(folder, storeMegabytes(b, data, "*"))
			if done%25_000 == 0 {
				b.ReportMetric(megabytes(b, s, "VmRSS"), fmt.Sprintf("MB-at-%03dk", done/1000))
			}
		}
		pace.Stop()
		s.WaitJudged()
		b.ReportMetric(megabytes(b, s, "VmHWM"), "peak-MB")
		b.ReportMetric(file, "largest-file-MB")
		b.ReportMetric(folder, "largest-folder-MB")
		s.Crash()
	}
}

// BenchmarkClusters has 1,000 clusters each post once a second: a lease renewal, and every 20th time a node write too.
func BenchmarkClusters(b *testing.B) {
	const clusters, warmUp, seconds = 1000, 15, 30
	for b.Loop() {
		s := serve(b, b.TempDir(), "--settle", "10s")
		s.Client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clusters}}
		began := time.Now()
		var senders errgroup.Group
		for c := range clusters {
			senders.Go(func() (err error) {
				lease, node := auditrig.Lease{}, auditrig.Node{Name: "n1"}
				for i := 0; i < warmUp+seconds && err == nil; i++ {
					time.Sleep(time.Until(began.Add(time.Duration(i)*time.Second + time.Duration(c)*time.Second/clusters)))
					events := []auditrig.Event{lease.Renew(time.Now())}
					if (i+c)%20 == 0 {
						events = append(events, node.Touch(time.Now()))
					}
					_, err = s.OK(http.MethodPost, fmt.Sprint("/audit/c", c), auditrig.List(events...))
				}
				return err
			})
		}
		time.Sleep(warmUp * time.Second)
		before, from := cpuSeconds(b, s), time.Now()
		testrig.Check(b, senders.Wait()) // A 429 fails here.
		b.ReportMetric((cpuSeconds(b, s)-before)/time.Since(from).Seconds(), "cores")
		b.ReportMetric(megabytes(b, s, "VmHWM"), "peak-MB")
		s.Crash()
	}
}

func cpuSeconds(b *testing.B, s *serverig.Server) float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.Pid))
	testrig.Check(b, err)
	var user, system float64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	testrig.Check(b, err)
	return (user + system) / 100
}

// BenchmarkBesideAFight times clobbers in a quiet cluster, while a node that has had 40,000 writes that day goes on fighting.
func BenchmarkBesideAFight(b *testing.B) {
	const writes, settle, probes = 40_000, time.Second, 15
	for b.Loop() {
		s, n, began := serve(b, b.TempDir()), &auditrig.Node{Name: "hot"}, time.Now().Add(-24*time.Hour)
		trip := func(at time.Time) []auditrig.Event {
			return []auditrig.Event{n.Overwrite(at.Add(-50*time.Millisecond), "adder", auditrig.Busy), n.Overwrite(at, "remover")}
		}
		events := []auditrig.Event{n.Create(began)}
		for i := 1; i <= writes/2; i++ {
			events = append(events, trip(began.Add(time.Duration(i)*(48*time.Hour/writes)))...)
		}
		for batch := range slices.Chunk(events, batchSize) {
			s.Post("/audit/busy", auditrig.List(batch...))
		}
		// The first probes run while that day is being judged.
		var slowest time.Duration
		for i := range probes {
			node, sent := fmt.Sprint("n", i), time.Now()
			s.Post("/audit/quiet", auditrig.List(auditrig.NewClobber(node, sent)...))
			for len(s.Findings("cluster=quiet&node="+node).Findings) == 0 && time.Since(sent) < testrig.Patience {
				s.Post("/audit/busy", auditrig.List(trip(time.Now())...))
				time.Sleep(60 * time.Millisecond)
			}
			slowest = max(slowest, time.Since(sent)-settle)
		}
		b.ReportMetric(slowest.Seconds()*1000, "worst-ms-after-settle")
		s.Crash()
	}
}
