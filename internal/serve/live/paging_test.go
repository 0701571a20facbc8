package live

import (
	"testing"
	"time"

	"taintobserver/detect"
	"taintobserver/ingest"
	"taintobserver/store"
	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
)

func TestRepairedClobberPagesForFifteenMinutesAcrossARestart(t *testing.T) {
	w := newWorld(t)
	r := w.start("")
	n := &auditrig.Node{Name: "n1"}
	r.follow(n.Create(w.ago(time.Minute)))
	r.follow(n.Clobber(w.ago(time.Second))...)
	r.follow(n.Set(w.now, "autoscaler", auditrig.Busy, auditrig.Draining))
	w.step(0)
	w.step(settle)
	const repaired = "n1 lost-update high resolved"
	w.wantAlerts(repaired)

	r.crash()
	w.step(10 * time.Minute)
	w.start("")
	w.step(settle)
	w.step(5*time.Minute - settle)
	w.wantAlerts(repaired)
	w.step(time.Second)
	w.wantAlerts()
}

func TestOldClobberNeverPages(t *testing.T) {
	w := newWorld(t)
	w.start("").follow(append(auditrig.NewClobber("n1", w.ago(time.Hour)), auditrig.NewClobber("n2", w.ago(58*time.Minute))...)...)
	w.pass(settle + time.Second)
	w.want(clobbered, "n2 lost-update high open")
	w.wantAlerts("n2 lost-update high open")
}

// stuck is a new node whose bootstrap taint a stale write brings back.
func stuck(n *auditrig.Node, at time.Time) []auditrig.Event {
	return []auditrig.Event{
		n.Create(at.Add(-5*time.Second), auditrig.Unregistered), n.Get(at.Add(-4*time.Second), "operator"),
		n.Set(at.Add(-2*time.Second), "karpenter"), n.Overwrite(at, "operator", auditrig.Unregistered, auditrig.Busy),
	}
}

const orphaned = "n1 orphaned-taint high open"

func TestBackfillIsJudgedAndNeverPages(t *testing.T) {
	w := newWorld(t)
	r := w.start("")
	r.crash()
	events := append(stuck(&auditrig.Node{Name: "n1"}, w.ago(20*time.Minute)), auditrig.Tick(w.ago(2*time.Minute)))
	batch := r.decode("", events...)
	for range 2 {
		testrig.Check(t, w.store.Append(t.Context(), store.Batch{
			Facts: batch.Facts, Backfilled: true, Replica: &store.Replica{ID: "backfill", Seen: w.now, Stopped: true, Counts: batch.Counts},
		}))
		testrig.Check(t, JudgeOnce(t.Context(), w.store, detect.DefaultConfig(), ingest.DefaultCluster, batch.Counts[ingest.DefaultCluster].Last))
		w.want(clobbered, orphaned)
	}
	r = w.start("one")
	r.post("a", auditrig.NewClobber("n2", w.now)...)
	w.pass(settle + 2*time.Second)
	w.want(clobbered, orphaned, "n2 lost-update high open")
	w.wantAlerts("n2 lost-update high open")
}
