package ingest_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"taintobserver/ingest"
	"taintobserver/timeline"
)

func TestWhatHasNoBelievableTimeIsAGapBeforeItsArrival(t *testing.T) {
	patch, _, _ := storyLines(t)
	future := strings.ReplaceAll(patch, "T10:00:", "T11:00:")
	workload := strings.NewReplacer("/api/v1/nodes/n1", "/apis/apps/v1/namespaces/a/daemonsets/n1", `"resource":"nodes"`, `"resource":"daemonsets","apiGroup":"apps"`, `"patch"`, `"update"`)
	secret := strings.NewReplacer("nodes", "secrets", `"Node"`, `"Secret"`)
	const none = "no gap"
	for name, c := range map[string]struct{ message, node string }{
		"a node write from the future":     {future + future, "n1"},
		"a workload from the future":       {workload.Replace(future), ""},
		"another resource from the future": {secret.Replace(future), none},
		"a torn message":                   {patch[:200], ""},
		"a wrong type, and no time":        {strings.NewReplacer(`"verb":"patch"`, `"verb":7`, "Timestamp", "").Replace(patch), "n1"},
		"a workload with no time":          {strings.ReplaceAll(workload.Replace(patch), "Timestamp", ""), ""},
		"a cut gzip":                       {string(gzipped([]byte(patch))[:30]), ""},
		"base64 of what is not text":       {`{"data":"` + base64.StdEncoding.EncodeToString([]byte("k8s\x00\x01\x02")) + `"}`, ""},
		"something else":                   {"<html>", none},
	} {
		t.Run(name, func(t *testing.T) {
			arrived := at(204)
			batch, _ := ingest.Decode([]byte(c.message), "log", ingest.Options{NotAfter: arrived.Add(10 * time.Minute), Arrived: arrived})
			if c.node == none && len(batch.Facts) == 0 {
				return
			}
			if len(batch.Facts) != 1 {
				t.Fatalf("got %d facts", len(batch.Facts))
			}
			gap := batch.Facts[0]
			if gap.Kind != timeline.KindGap || gap.Node != c.node || gap.Received.After(arrived.Add(-2*time.Minute)) || gap.Completed.Before(arrived) || gap.Completed.After(at(220)) {
				t.Errorf("got %+v", gap)
			}
			if counts := batch.Counts[ingest.DefaultCluster]; counts.Future+counts.Unreadable == 0 || !counts.Last.IsZero() {
				t.Errorf("got %+v", counts)
			}
		})
	}
}

func TestATimeOutOfRangeReachesNoFact(t *testing.T) {
	patch, _, _ := storyLines(t)
	request := patch[strings.Index(patch, `"requestObject":`):strings.Index(patch, `"responseObject":`)]
	for _, stamp := range []string{"9999-12-31T23:59:59-01:00", "0000-01-01T00:00:00+01:00"} {
		taint := `{"key":"k","effect":"NoExecute","timeAdded":"` + stamp + `"}`
		for _, body := range []string{
			`{"spec":{"taints":[` + taint + `]}}`,
			`{"metadata":{"creationTimestamp":"` + stamp + `"},"spec":{"taints":null}}`,
			`[{"op":"add","path":"/spec/taints/-","value":` + taint + `}]`,
			`[{"op":"add","path":"/spec/taints","value":[` + taint + `]}]`,
			`[{"op":"add","path":"/spec/taints/0/timeAdded","value":"` + stamp + `"}]`,
		} {
			batch, err := ingest.Decode([]byte(strings.Replace(patch, request, `"requestObject":`+body+",", 1)), "log", ingest.Options{})
			if err != nil || len(batch.Facts) != 1 {
				t.Fatalf("%s gave %d facts, and the error %v", body, len(batch.Facts), err)
			}
			checkFact(t, batch.Facts[0])
			if r := batch.Facts[0].Write.Request; r != nil && (len(r.Ops) != 1 || r.Ops[0].Op != timeline.OpOpaque) {
				t.Errorf("%s gave %+v", body, r)
			}
		}
	}
}
