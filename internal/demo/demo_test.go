package demo

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"taintobserver/internal/replay"
	"taintobserver/test/testrig"
)

func TestEveryTimeMovesAlike(t *testing.T) {
	const log = `{"stageTimestamp":"%s.250000Z","timeAdded":"%sZ","unset":"0001-01-01T00:00:00Z","other":"9999-99-99T99:99:99"}`
	got, err := endAt(fmt.Appendf(nil, log, "2020-01-01T00:00:10", "2019-12-31T23:59:50"), time.Date(2031, 3, 1, 0, 0, 11, 5, time.UTC))
	testrig.Check(t, err)
	if want := fmt.Sprintf(log, "2031-03-01T00:00:10", "2031-02-28T23:59:50"); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if _, err := endAt([]byte("no events"), time.Now()); err == nil {
		t.Error("a text without events was shifted")
	}
}

func TestAShiftedCaptureTellsTheSameStory(t *testing.T) {
	summaries := func(path string) (list []string) {
		result, err := replay.Run(t.Context(), []string{path}, replay.Options{})
		testrig.Check(t, err)
		for _, f := range result.Report.Findings {
			list = append(list, fmt.Sprint(f.Node, f.Confidence, f.Status, f.Summary))
		}
		return slices.Sorted(slices.Values(list))
	}
	for _, name := range []string{"stale-snapshot-clobber", "duplicate-unreachable", "field-reports"} {
		capture, err := Open(testrig.Capture(name))
		testrig.Check(t, err)
		shifted, err := endAt(capture.Events, time.Now().AddDate(3, 0, 0))
		testrig.Check(t, err)
		if diff := cmp.Diff(summaries(testrig.Capture(name)), summaries(testrig.WriteFile(t, "shifted.jsonl", string(shifted)))); diff != "" {
			t.Errorf("%s (-recorded +shifted):\n%s", name, diff)
		}
	}
}
