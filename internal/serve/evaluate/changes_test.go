package evaluate

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"taintobserver/ingest"
	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
	"taintobserver/timeline"
)

func TestTaintChanges(t *testing.T) {
	n, at := &auditrig.Node{Name: "n1"}, func(second int) time.Time { return time.Unix(1e9+int64(second), 0) }
	n.Create(at(0), auditrig.Busy)
	batch, err := ingest.Decode(auditrig.List(n.Touch(at(1)), n.Set(at(2), "autoscaler", auditrig.Draining), n.Cordon(at(3), "drainer", true), n.Delete(at(4))), "test", ingest.Options{})
	testrig.Check(t, err)
	var got []string
	for _, c := range taintChanges(timeline.Build(batch.Facts, timeline.Options{}), time.Time{}) {
		got = append(got, fmt.Sprint(c.Step, " ", c.Op, " ", c.Taint.Key, " ", c.Writer))
	}
	want := []string{
		"baseline added example.com/busy ", "written removed example.com/busy autoscaler", "written added ToBeDeletedByClusterAutoscaler autoscaler",
		"written added spec.unschedulable drainer", "deleted removed ToBeDeletedByClusterAutoscaler autoscaler", "deleted removed spec.unschedulable autoscaler",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
