package replay_test

import (
	"testing"

	"taintobserver/internal/replay"
	"taintobserver/test/testrig"
)

// BenchmarkJudge measures detection alone, on the capture with the most races.
func BenchmarkJudge(b *testing.B) {
	read, err := replay.Run(b.Context(), []string{testrig.Capture("busy-fleet")}, replay.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := replay.Judge(b.Context(), read.Logs, nil, nil); err != nil {
			b.Fatal(err)
		}
	}
}
