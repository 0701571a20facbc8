package evaluate

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"taintobserver/internal/serve/internal/joint"
	"taintobserver/store"
)

const (
	// Small jobs and large ones have turns of their own, so that no number of busy clusters delays a quiet one.
	smallTurns, largeTurns = 16, 3
	// smallJob is the most facts that a small job loads.
	smallJob = 600

	saveTimeout = time.Minute
	// maxFindingsPerSave keeps a save short, since appends to the embedded store wait for it.
	maxFindingsPerSave = 250
)

// Pool is what the judges of one replica share. It is safe for concurrent use.
type Pool struct {
	Options
	small, large *semaphore.Weighted
	saves        *joint.Writer[store.Verdicts]
}

// NewPool returns a pool with no judges.
func NewPool(opts Options) *Pool {
	if opts.NoteLoss == nil {
		opts.NoteLoss = func(string, string) {}
	}
	if opts.OnFault == nil {
		opts.OnFault = func(string, store.Fault) {}
	}
	return &Pool{
		Options: opts, small: semaphore.NewWeighted(smallTurns), large: semaphore.NewWeighted(largeTurns),
		saves: joint.NewWriter(saveTimeout, func(ctx context.Context, all []store.Verdicts) error {
			var sum store.Verdicts
			for _, v := range all {
				sum.Findings, sum.Timelines = append(sum.Findings, v.Findings...), append(sum.Timelines, v.Timelines...)
				sum.Nodes, sum.Clusters = append(sum.Nodes, v.Nodes...), append(sum.Clusters, v.Clusters...)
			}
			return opts.Store.Save(ctx, sum)
		}),
	}
}

// turn is a judge's right to work. Turns are given in the order in which they were asked for.
type turn struct{ of *semaphore.Weighted }

func (t *turn) take(ctx context.Context, of *semaphore.Weighted) error {
	t.release()
	err := of.Acquire(ctx, 1)
	if err == nil {
		t.of = of
	}
	return err
}

func (t *turn) release() {
	if t.of != nil {
		t.of.Release(1)
		t.of = nil
	}
}

// save joins the verdicts with those of other clusters. alone is for a node that has failed before, and would fail their save too.
func (j *Judge) save(ctx context.Context, verdicts store.Verdicts, alone bool) error {
	write := j.saves.Write
	if alone {
		write = j.Store.Save
	}
	// A small job gives up its turn meanwhile, so that the saves of any number of clusters can join.
	small := j.turn.of == j.small
	if small {
		j.turn.release()
	}
	var err error
	// The node records go last, so that a save that was cut short is made good by the next.
	for len(verdicts.Findings) > maxFindingsPerSave && !j.Shared && err == nil {
		err = write(ctx, store.Verdicts{Findings: slices.Clip(verdicts.Findings[:maxFindingsPerSave])})
		verdicts.Findings = verdicts.Findings[maxFindingsPerSave:]
	}
	if err == nil {
		err = write(ctx, verdicts)
	}
	if small {
		_ = j.turn.take(ctx, j.small) // If ctx has ended, so has the step.
	}
	return err
}
