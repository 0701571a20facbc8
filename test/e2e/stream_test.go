//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"taintobserver/ingest"
	"taintobserver/internal/present/report"
	"taintobserver/store"
	"taintobserver/store/sqlite"
	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
	"taintobserver/test/testrig/serverig"
	"taintobserver/timeline"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	testrig.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

func same[T any](t *testing.T, what string, replayed, served T) {
	t.Helper()
	if diff := cmp.Diff(replayed, served); diff != "" {
		t.Errorf("%s (-replay +serve):\n%s", what, diff)
	}
}

func TestShuffledRepeatedConcurrentCapturesEndAsReplay(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	random := rand.New(rand.NewPCG(3, 4))
	var posts errgroup.Group
	posts.SetLimit(6)
	clusters := map[string]string{}
	for _, path := range testrig.Captures(t) {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl.gz")
		clusters[name] = path
		events := auditrig.Load(t, path)
		for range len(events) / 5 {
			events = append(events, events[random.IntN(len(events))])
		}
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		batches := slices.Collect(slices.Chunk(events, 200))
		for _, batch := range append(batches, batches[0]) {
			posts.Go(func() error {
				_, err := s.OK(http.MethodPost, "/audit/"+name, auditrig.List(batch...))
				return err
			})
		}
	}
	testrig.Check(t, posts.Wait())
	s.WaitJudged()

	for name, path := range clusters {
		both := func(args ...string) (replayed, served string) {
			args = append(args, "--cluster", name, "--output", "json")
			return run(t, binary(t), slices.Concat(args, []string{path})...), run(t, binary(t), slices.Concat(args, []string{"--server", s.URL})...)
		}
		want, got := decode[report.Report](t, run(t, binary(t), "replay", "--cluster", name, "--output", "json", path)), s.Findings("cluster="+name)
		same(t, name+": findings", want.Findings, got.Findings)
		want.Coverage.Events = got.Coverage.Events // Repeats are counted.
		same(t, name+": coverage", want.Coverage.Counts, got.Coverage.Counts)
		replayed, served := both("writers")
		same(t, name+": writers", decode[report.Writers](t, replayed).Writers, decode[report.Writers](t, served).Writers)
		if len(want.Findings) == 0 {
			continue
		}
		f := want.Findings[0]
		replayed, served = both("timeline", f.Node)
		same(t, name+": timeline", replayed, served)
		witness := filepath.Join(t.TempDir(), "witness.jsonl")
		run(t, binary(t), "explain", f.ID[:8], "--server", s.URL, "--witness", witness)
		wantText(t, run(t, binary(t), "replay", "--cluster", name, "--output", "json", witness), f.ID)
	}
}

func TestAcknowledgedFactsSurviveKill9(t *testing.T) {
	t.Parallel()
	const kills, senders = 25, 4
	data, random := t.TempDir(), rand.New(rand.NewPCG(5, 6))
	var mu sync.Mutex
	acknowledged, nodes := map[timeline.FactID]bool{}, map[string]bool{}
	var events int64
	var next atomic.Int64
	send := func(s *serverig.Server) error {
		var story []auditrig.Event
		for range 5 {
			story = append(story, auditrig.NewClobber(fmt.Sprint("n", next.Add(1)), time.Now())...)
		}
		body := auditrig.List(story...)
		if _, err := s.OK(http.MethodPost, "/audit", body); err != nil {
			return err
		}
		batch, err := ingest.Decode(body, "test", ingest.Options{})
		mu.Lock()
		defer mu.Unlock()
		events += int64(len(story))
		for _, f := range batch.Facts {
			acknowledged[f.ID()], nodes[f.Node] = true, true
		}
		return err
	}
	for range kills {
		s := serve(t, data, "--settle", "0s")
		testrig.Check(t, send(s))
		var load sync.WaitGroup
		for range senders {
			load.Go(func() {
				for i := 0; i < 100 && send(s) == nil; i++ {
				}
			})
		}
		time.Sleep(time.Duration(random.IntN(80_000)) * time.Microsecond)
		s.Crash()
		load.Wait()
	}

	s := serve(t, data, "--settle", "0s")
	s.WaitJudged()
	judged := s.Findings("limit=10000")
	if c := judged.Coverage; c.Events < events || c.Nodes < int64(len(nodes)) || int64(len(judged.Findings)) != min(c.Nodes, 10000) {
		t.Errorf("acknowledged %d events on %d nodes, each clobbered; found %d clobbers and the coverage %+v", events, len(nodes), len(judged.Findings), c.Counts)
	}
	testrig.Check(t, s.StopWith(syscall.SIGTERM))
	saved, err := sqlite.Open(t.Context(), filepath.Join(data, "observer.db"))
	testrig.Check(t, err)
	defer saved.Close()
	total := len(acknowledged)
	for node := range nodes {
		testrig.Check(t, saved.Facts(t.Context(), store.FactQuery{Cluster: ingest.DefaultCluster, Nodes: []string{node}}, func(f store.Fact) error {
			delete(acknowledged, f.ID())
			return nil
		}))
	}
	if len(acknowledged) > 0 || total < 20*kills {
		t.Errorf("%d of %d acknowledged facts are missing", len(acknowledged), total)
	}
}

func TestFollowAcrossRotationAndRestart(t *testing.T) {
	t.Parallel()
	path := testrig.Capture("stale-snapshot-clobber")
	events, log, data := auditrig.Load(t, path), filepath.Join(t.TempDir(), "audit.log"), t.TempDir()
	third := len(events) / 3
	testrig.Check(t, os.WriteFile(log, auditrig.Lines(events[:third]...), 0o600))
	s := serve(t, data, "--follow", log)
	await := func(events int) {
		s.Await(func() error {
			if got := s.Findings("").Coverage.Events; got != int64(events) {
				return fmt.Errorf("%d events were read, want %d", got, events)
			}
			return nil
		})
	}
	await(third)
	testrig.Check(t, s.StopWith(syscall.SIGTERM))

	testrig.Check(t, os.WriteFile(log, auditrig.Lines(events[:2*third]...), 0o600))
	testrig.Check(t, os.Rename(log, strings.Replace(log, ".log", "-2026-01-02T03-04-05.678.log", 1)))
	testrig.Check(t, os.WriteFile(log, auditrig.Lines(events[2*third:]...), 0o600))
	// Files written in one tick of the clock share a time, and after a truncation such a backup is read again.
	testrig.Check(t, os.Chtimes(log, time.Time{}, time.Now().Add(time.Second)))
	s = serve(t, data, "--follow", log)
	await(len(events))
	s.WaitJudged()
	want, got := decode[report.Report](t, run(t, binary(t), "replay", "--output", "json", path)), s.Findings("")
	same(t, "findings", want.Findings, got.Findings)
	same(t, "coverage", want.Coverage.Counts, got.Coverage.Counts)

	testrig.Check(t, os.WriteFile(log, auditrig.Lines(auditrig.Tick(want.Coverage.To.Add(time.Second))), 0o600))
	await(len(events) + 1)
	s.WaitJudged()
	if gaps := s.Findings("").Coverage.Gaps; gaps != 1 {
		t.Errorf("a truncation left %d gaps, want 1", gaps)
	}
}
