package detect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"taintobserver/detect"
	"taintobserver/test/testrig/fakeapiserver"
	"taintobserver/timeline"
)

// simulatedWriter toggles a key of its own.
type simulatedWriter struct {
	actor *timeline.Actor
	key   string
	// A careful writer has a guard, or happens always to write from the current list.
	careful bool
	reads   bool
	request func(view fakeapiserver.View, edit string) *timeline.Request
	// stale says whether it may act on a view that it took earlier.
	stale bool
	// cordons makes it toggle the cordon in place of a key.
	cordons bool
}

func simulatedWriters() []simulatedWriter {
	guarded := func(v fakeapiserver.View, edit string) *timeline.Request { return fakeapiserver.Guarded(v, edit) }
	tested := func(v fakeapiserver.View, edit string) *timeline.Request { return fakeapiserver.Tested(v, edit) }
	whole := func(form timeline.Form) func(fakeapiserver.View, string) *timeline.Request {
		return func(v fakeapiserver.View, edit string) *timeline.Request {
			return fakeapiserver.Whole(form, v.Edited(edit))
		}
	}
	byIndex := func(v fakeapiserver.View, edit string) *timeline.Request {
		if edit[0] == '+' {
			return fakeapiserver.Append(edit[1:])
		}
		return fakeapiserver.RemoveByIndex(v, edit[1:])
	}
	writers := []simulatedWriter{
		{key: "guarded", careful: true, request: guarded, stale: true},
		{key: "tested", careful: true, request: tested, stale: true, reads: true},
		{key: "lucky-informer", careful: true, request: whole(timeline.FormMerge)},
		{key: "lucky-reader", careful: true, request: whole(timeline.FormObject), reads: true},
		{key: "lucky-index", careful: true, request: byIndex},
		{key: "person", careful: true, request: whole(timeline.FormMerge), reads: true, actor: admin},
		{key: "drainer", careful: true, cordons: true},
		{key: "rebooter", careful: true, cordons: true},
		{key: "stale-informer", request: whole(timeline.FormMerge), stale: true},
		{key: "stale-put", request: whole(timeline.FormObject), stale: true, reads: true},
		{key: "stale-index", request: byIndex, stale: true},
	}
	for i := range writers {
		if writers[i].actor == nil {
			writers[i].actor = fakeapiserver.Controller(writers[i].key)
		}
	}
	return writers
}

type write struct {
	auditID string
	id      timeline.TaintID
}

// simulate lets the writers loose on a few nodes, and returns every change that a write made and did not mean.
func simulate(s *story, random *rand.Rand, writers []simulatedWriter) (unmeant map[write]bool) {
	unmeant = map[write]bool{}
	nodes := []*fakeapiserver.Node{s.Node("a", "tenant"), s.Node("b"), s.Node("c", "tenant")}
	held := map[[2]int]fakeapiserver.View{}
	sawCordon := map[[2]int]bool{}
	for range 240 {
		s.Wait(time.Duration(random.IntN(4000)) * time.Millisecond)
		who, where := random.IntN(len(writers)), random.IntN(len(nodes))
		w, n := writers[who], nodes[where]
		if w.cordons {
			if n.Cordoned() {
				n.Uncordon(w.actor)
			} else {
				n.Cordon(w.actor)
			}
			continue
		}
		view, holding := held[[2]int{who, where}]
		delete(held, [2]int{who, where})
		if !holding {
			if view, sawCordon[[2]int{who, where}] = n.View, n.Cordoned(); w.reads {
				n.Read(w.actor)
			}
			if w.stale && random.IntN(3) == 0 {
				held[[2]int{who, where}] = view
				continue
			}
		}
		edit := fmt.Sprintf("+%s=%d", w.key, random.IntN(3))
		if view.Taints.Has(fakeapiserver.Taint(w.key).ID()) {
			edit = "-" + w.key
		}
		before, wasCordoned := n.Taints, n.Cordoned()
		var f *timeline.Fact
		if r := w.request(view, edit); r.Form == timeline.FormObject {
			f = n.SetCordon(w.actor, sawCordon[[2]int{who, where}], *r)
		} else {
			f = n.Send(w.actor, r)
		}
		if n.Cordoned() != wasCordoned {
			unmeant[write{f.AuditID, timeline.Cordon().ID()}] = true
		}
		for _, c := range timeline.Diff(before, n.Taints) {
			// The cordon's finding stands for its mirror's.
			if c.Taint.Key != w.key && (c.Taint.Key != timeline.UnschedulableKey || n.Cordoned() == wasCordoned) {
				unmeant[write{f.AuditID, c.Taint.ID()}] = true
			}
		}
		n.Mirror()
	}
	return unmeant
}

func lostUpdates(s *story) []detect.Finding {
	return slices.DeleteFunc(s.Result().Report.Findings, func(f detect.Finding) bool { return f.Kind != detect.LostUpdate })
}

// forEachSeed runs a property on logs with responses, and on logs without.
func forEachSeed(t *testing.T, writers []simulatedWriter, property func(s *story, random *rand.Rand, unmeant map[write]bool)) {
	for seed := range uint64(90) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, random := newStory(t), rand.New(rand.NewPCG(seed, 0))
			unmeant := simulate(s, random, writers)
			if seed%3 == 0 {
				s.DropResponses()
			}
			property(s, random, unmeant)
		})
	}
}

func TestOrderAndRepetitionNeverMatter(t *testing.T) {
	forEachSeed(t, simulatedWriters(), func(s *story, random *rand.Rand, _ map[write]bool) {
		want := s.Result()
		for range len(s.Facts) / 4 {
			s.Facts = append(s.Facts, new(*s.Facts[random.IntN(len(s.Facts))]))
		}
		random.Shuffle(len(s.Facts), func(i, j int) { s.Facts[i], s.Facts[j] = s.Facts[j], s.Facts[i] })
		got := s.Result()
		if diff := cmp.Diff(want.Report.Findings, got.Report.Findings) + cmp.Diff(want.Writers, got.Writers); diff != "" {
			s.t.Error(diff)
		}
	})
}

func TestCarefulWritersAloneGiveNoFinding(t *testing.T) {
	careful := slices.DeleteFunc(simulatedWriters(), func(w simulatedWriter) bool { return !w.careful })
	forEachSeed(t, careful, func(s *story, _ *rand.Rand, _ map[write]bool) {
		equal(s.t, "lost updates", len(lostUpdates(s)), 0)
	})
}

func TestOnlyUnmeantChangesAreReportedAndNearlyAllAre(t *testing.T) {
	var total, found int
	forEachSeed(t, simulatedWriters(), func(s *story, _ *rand.Rand, unmeant map[write]bool) {
		total += len(unmeant)
		for _, f := range lostUpdates(s) {
			if found++; !unmeant[write{f.Culprit.AuditID, f.Taint.ID()}] {
				s.t.Errorf("false accusation: %s", f.Summary)
			}
		}
	})
	if total == 0 || 100*found < 97*total {
		t.Errorf("found %d of %d lost updates", found, total)
	}
}

func TestNobodyInnocentIsAccusedAcrossAKnownGap(t *testing.T) {
	doubted := 0
	forEachSeed(t, simulatedWriters(), func(s *story, random *rand.Rand, unmeant map[write]bool) {
		s.Lose(true, slices.DeleteFunc(slices.Clone(s.Facts), func(*timeline.Fact) bool { return random.IntN(10) > 0 })...)
		for _, f := range lostUpdates(s) {
			switch {
			case unmeant[write{f.Culprit.AuditID, f.Taint.ID()}]:
			case f.Confidence == detect.High:
				s.t.Errorf("false accusation at %s on %s: %s %s", f.Culprit.AuditID, f.Node, f.Summary, f.Why)
			default:
				doubted++
			}
		}
	})
	if doubted == 0 {
		t.Error("no gap made an innocent write look guilty, so the property was not put to the test")
	}
}

func TestMoreOfATruthfulLogRemovesNoSureFinding(t *testing.T) {
	kept := 0
	forEachSeed(t, simulatedWriters(), func(s *story, random *rand.Rand, unmeant map[write]bool) {
		whole := s.Facts
		// The part lacks a node. More shows that node from some moment on, with its past unknown.
		s.Facts = filterFacts(whole, func(f *timeline.Fact) bool { return f.Node != "c" })
		sure := slices.DeleteFunc(lostUpdates(s), func(f detect.Finding) bool {
			return f.Confidence != detect.High || !unmeant[write{f.Culprit.AuditID, f.Taint.ID()}]
		})
		for range 3 {
			from := whole[random.IntN(len(whole))].Received
			to := from.Add(time.Duration(random.IntN(300)) * time.Second)
			s.Facts = filterFacts(whole, func(f *timeline.Fact) bool { return f.Node != "c" || f.Received.After(from) && f.Received.Before(to) })
			found := lostUpdates(s)
			for _, f := range sure {
				if kept++; !slices.ContainsFunc(found, func(g detect.Finding) bool { return g.ID == f.ID && g.Confidence == detect.High }) {
					s.t.Errorf("more of the log took away: %s", f.Summary)
				}
			}
		}
	})
	if kept == 0 {
		t.Error("no finding was put to the test")
	}
}

func filterFacts(facts []*timeline.Fact, keep func(*timeline.Fact) bool) []*timeline.Fact {
	return slices.DeleteFunc(slices.Clone(facts), func(f *timeline.Fact) bool { return !keep(f) })
}
