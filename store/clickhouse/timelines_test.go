package clickhouse

import (
	"testing"
	"time"

	"taintobserver/store"
	"taintobserver/test/testrig"
	"taintobserver/test/testrig/chrig"
	"taintobserver/timeline"
)

func change(second int, op timeline.ChangeOp, writer string) store.TaintChange {
	return store.TaintChange{
		Change: timeline.Change{Op: op, Taint: timeline.Taint{Key: "busy", Effect: timeline.NoSchedule}},
		Step:   timeline.StepWritten, Time: at(second), Writer: writer, NodeCreated: at(0),
	}
}

func TestTimelinesRetractWhatALateWriteDisproves(t *testing.T) {
	s := open(t, chrig.DSN(t), Options{})
	_, err := s.Migrate(t.Context())
	testrig.Check(t, err)
	administer(t, s, "SYSTEM STOP MERGES store_taint_changes")
	save := func(node string, revision store.Revision, after time.Time, changes ...store.TaintChange) {
		t.Helper()
		testrig.Check(t, s.Save(t.Context(), store.Verdicts{Timelines: []store.Timeline{{Cluster: "east", Node: node, Revision: revision, After: after, Changes: changes}}}))
	}
	const rows = "SELECT node_age, op, writer FROM taint_changes WHERE node = 'a' ORDER BY time, ordinal"
	added, blamed, late := change(1, timeline.Added, "autoscaler"), change(9, timeline.Removed, "operator"), change(5, timeline.Removed, "autoscaler")

	save("other", 1, time.Time{}, added, blamed)
	save("a", 1, time.Time{}, added, blamed)
	want(t, s, rows, "(1,'added','autoscaler')", "(9,'removed','operator')")

	// The autoscaler's own removal arrives late, so the operator removed nothing.
	save("a", 2, time.Time{}, added, late)
	want(t, s, rows, "(1,'added','autoscaler')", "(5,'removed','autoscaler')")
	want(t, s, "SELECT node FROM taint_changes WHERE writer = 'operator'", "('other')")

	// Neither a replica that is behind nor a repeat writes anything.
	save("a", 1, time.Time{}, added, blamed, change(20, timeline.Added, "stale"))
	save("a", 3, time.Time{}, added, late)
	want(t, s, "SELECT count() FROM store_taint_changes WHERE node = 'a'", "(4)")

	// What lies before After stands, a retracted row can return, and changes of one instant keep their order.
	save("a", 4, at(5), change(7, timeline.Added, "x"), change(7, timeline.Removed, "x"), change(7, timeline.Added, "x"), blamed)
	all := []string{"(1,'added','autoscaler')", "(5,'removed','autoscaler')", "(7,'added','x')", "(7,'removed','x')", "(7,'added','x')", "(9,'removed','operator')"}
	want(t, s, rows, all...)
	administer(t, s, "SYSTEM START MERGES store_taint_changes")
	administer(t, s, "OPTIMIZE TABLE store_taint_changes FINAL")
	want(t, s, rows, all...)
}
