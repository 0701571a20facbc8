package spool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"taintobserver/store"
	"taintobserver/test/testrig"
	"taintobserver/timeline"
)

type target struct {
	mu    sync.Mutex
	down  bool
	nodes []string
}

func (t *target) Append(_ context.Context, batch store.Batch) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.down {
		return errors.New("connection refused")
	}
	for _, f := range batch.Facts {
		t.nodes = append(t.nodes, f.Node)
	}
	return nil
}

func open(t *testing.T, options Options) *Spool {
	t.Helper()
	s, err := Open(t.Context(), options)
	testrig.Check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// batch takes about 4 KB, even compressed.
func batch(node string) store.Batch {
	var noise strings.Builder
	for noise.Len() < 4000 {
		noise.WriteString(rand.Text())
	}
	return store.Batch{Facts: []*timeline.Fact{{Kind: timeline.KindRead, Node: node, AuditID: noise.String()}}}
}

// drainAll runs the spool as a server does that is told to stop at once.
func drainAll(t *testing.T, s *Spool) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	testrig.Check(t, s.Run(ctx))
}

func TestFillsUpInAnOutageAndDrainsAfterARestart(t *testing.T) {
	to := &target{down: true}
	options := Options{Path: filepath.Join(t.TempDir(), "spool.db"), MaxBytes: 400_000, To: to}
	s := open(t, options)
	began := time.Now()
	var accepted []string
	for {
		node := fmt.Sprint(len(accepted))
		if err := s.Append(t.Context(), batch(node)); errors.Is(err, store.ErrFull) {
			break
		} else if err != nil || len(accepted) > 200 {
			t.Fatalf("batch %d gave %v, want the spool to be full by now", len(accepted), err)
		}
		accepted = append(accepted, node)
	}
	drainAll(t, s)
	before := s.Backlog()
	if before.Waiting != int64(len(accepted)) || len(accepted) < 90 || before.CaughtUp.Sub(began).Abs() > 5*time.Second || !strings.Contains(before.Problem, "refused") {
		t.Errorf("backlog %+v after %d batches since %v", before, len(accepted), began)
	}
	testrig.Check(t, s.Close())
	if info, err := os.Stat(options.Path); err != nil || info.Size() > options.MaxBytes*5/4 {
		t.Errorf("the file is far past its limit: %v, %v", info.Size(), err)
	}

	to.down = false
	s = open(t, options)
	if after := s.Backlog(); after.Waiting != before.Waiting || !after.CaughtUp.Equal(before.CaughtUp) {
		t.Errorf("backlog %+v after a restart, want %+v", after, before)
	}
	drainAll(t, s)
	if !slices.Equal(to.nodes, accepted) {
		t.Errorf("drained %v, want %v", to.nodes, accepted)
	}
	if drained := time.Now(); s.Backlog().CaughtUp.Before(drained) || s.State() != (State{}) {
		t.Errorf("state %+v, want an empty spool", s.State())
	}
	testrig.Check(t, s.Close())
	if info, err := os.Stat(options.Path); err != nil || info.Size() > 50_000 {
		t.Errorf("the file did not shrink: %v, %v", info.Size(), err)
	}
}

func TestDrainsWhileItIsWritten(t *testing.T) {
	to := new(target)
	s := open(t, Options{Path: filepath.Join(t.TempDir(), "spool.db"), MaxBytes: 1 << 30, To: to})
	ctx, stop := context.WithCancel(t.Context())
	var draining, writers sync.WaitGroup
	draining.Go(func() { _ = s.Run(ctx) })
	for w := range 4 {
		writers.Go(func() {
			for i := range 50 {
				if err := s.Append(ctx, batch(fmt.Sprint(w, "-", i))); err != nil {
					t.Error(err)
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	writers.Wait()
	for deadline := time.Now().Add(time.Minute); s.State().Batches > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the spool did not drain by itself")
		}
	}
	stop()
	draining.Wait()
	if distinct := slices.Compact(slices.Sorted(slices.Values(to.nodes))); len(to.nodes) != 200 || len(distinct) != 200 {
		t.Errorf("drained %d facts, %d of them distinct; want 200", len(to.nodes), len(distinct))
	}
}

func TestADamagedBatchIsReportedAndBlocksNoOther(t *testing.T) {
	to, damaged := new(target), 0
	s := open(t, Options{Path: filepath.Join(t.TempDir(), "spool.db"), MaxBytes: 1 << 30, To: to,
		Damaged: func(context.Context, time.Time) error { damaged++; return nil }})
	testrig.Check(t, s.Append(t.Context(), batch("damaged")))
	testrig.Check(t, s.Append(t.Context(), batch("whole")))
	_, err := s.db.Exec(`UPDATE batches SET facts = zeroblob(length(facts)) WHERE seq = 1`)
	testrig.Check(t, err)
	drainAll(t, s)
	if fmt.Sprint(to.nodes) != "[whole]" || s.State().Batches != 0 || damaged != 1 {
		t.Errorf("drained %v, left %+v, and reported %d", to.nodes, s.State(), damaged)
	}
}

func TestFilesThatCannotBeUsedAreRefused(t *testing.T) {
	options := Options{Path: filepath.Join(t.TempDir(), "spool.db")}
	refused := func(cause string) {
		t.Helper()
		if _, err := Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
	s := open(t, options)
	refused("another observer")
	_, err := s.db.Exec(`PRAGMA user_version = 2`)
	testrig.Check(t, err)
	testrig.Check(t, s.Close())
	refused("format version 2")
}
