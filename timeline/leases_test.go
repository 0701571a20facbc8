package timeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"taintobserver/timeline"
)

func renewal(lease string, second int64, replaces, version uint64) *timeline.Fact {
	at := time.Unix(second, 0).UTC()
	return &timeline.Fact{Kind: timeline.KindRenewal, Received: at, Completed: at, Renewal: &timeline.Renewal{Lease: lease, Replaces: replaces, Version: version}}
}

func gapSeconds(chains *timeline.LeaseChains) string {
	var spans [][2]int64
	for _, gap := range chains.Gaps() {
		spans = append(spans, [2]int64{gap.Received.Unix(), gap.Completed.Unix()})
	}
	return fmt.Sprint(spans)
}

func TestLeaseChainsGiveTheSameGapsInAnyOrder(t *testing.T) {
	var healthy []*timeline.Fact
	for second := range int64(60) {
		version := uint64(10 * (second + 3))
		healthy = append(healthy, renewal([]string{"scheduler", "manager"}[second%2], second, version-20, version))
	}
	without := func(seconds ...int64) []*timeline.Fact {
		return slices.DeleteFunc(slices.Clone(healthy), func(f *timeline.Fact) bool { return slices.Contains(seconds, f.Received.Unix()) })
	}
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		facts []*timeline.Fact
		want  string
	}{
		"healthy":                   {healthy, "[]"},
		"the start is not logged":   {healthy[7:], "[]"},
		"one renewal is lost":       {without(20), "[[18 22]]"},
		"a batch is lost":           {without(20, 21, 22, 23, 24), "[[18 26]]"},
		"two batches are lost":      {without(20, 41), "[[18 22] [39 43]]"},
		"a patch names no version":  {append(without(20), renewal("scheduler", 20, 0, 230)), "[]"},
		"a write changes nothing":   {append(without(), renewal("scheduler", 20, 230, 230), renewal("scheduler", 20, 0, 230)), "[]"},
		"the lease is made again":   {append(without(), renewal("scheduler/2", 70, 0, 900), renewal("scheduler/2", 72, 900, 920)), "[]"},
		"the next clock is behind":  {append(without(), renewal("scheduler", 50, 700, 720)), "[[50 58]]"},
		"a loss, and then no-write": {append(without(20), renewal("scheduler", 21, 230, 230)), "[[18 21]]"},
	} {
		for range 20 {
			facts := slices.Concat(c.facts, c.facts[:10])
			random.Shuffle(len(facts), func(i, j int) { facts[i], facts[j] = facts[j], facts[i] })
			var chains timeline.LeaseChains
			for _, f := range facts {
				if before := gapSeconds(&chains); !chains.Add(f) && gapSeconds(&chains) != before {
					t.Fatalf("%s: the gaps changed unannounced, from %s", name, before)
				}
			}
			if got := gapSeconds(&chains); got != c.want {
				t.Fatalf("%s: got %s, want %s", name, got, c.want)
			}
		}
	}
}

func TestLeaseChainsForget(t *testing.T) {
	var chains timeline.LeaseChains
	for _, second := range []int64{1, 2, 5, 6, 9} {
		chains.Add(renewal("scheduler", second, uint64(second), uint64(second)+1))
	}
	if chains.Add(renewal("scheduler", 10, 10, 11)) {
		t.Error("a renewal in order changed the gaps")
	}
	if chains.Forget(time.Unix(4, 0)); gapSeconds(&chains) != "[[6 9]]" {
		t.Errorf("got %s", gapSeconds(&chains))
	}
}
