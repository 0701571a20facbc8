package detect

import (
	"fmt"
	"slices"
	"time"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// TaintFight is a run of round trips of one taint, each an addition by one writer and
// a removal by another, guarded or not. One writer alone must be much faster to count.
const TaintFight Kind = "taint-fight"

var taintFightRule = Rule{
	Kind: TaintFight, Title: "Taint fight",
	Help:      "Two writers keep undoing each other.",
	EndsQuiet: true, Needs: []Need{NeedsNodeBodies},
	find: findFights,
}

func findFights(j *judge) {
	for _, id := range j.ids {
		if len(j.edits[id]) < 2*min(j.limits.FightTrips, j.limits.SoloFightTrips) {
			continue
		}
		trips := slices.DeleteFunc(j.stays(id), func(s stay) bool { return !s.on.attributed() || !s.off.attributed() })
		for _, episode := range episodes(trips, func(s stay) time.Time { return s.off.Time }, j.limits.EpisodeQuiet) {
			if fight := j.firstFight(episode); fight != nil {
				j.reportFight(fight)
			}
		}
	}
}

// side tells two pods of one program apart, since they can fight too.
type side struct {
	writer timeline.Writer
	pod    string
}

func (m *move) side() side {
	if m.Webhook != "" {
		return side{writer: m.writer}
	}
	return side{m.writer, m.Fact.Actor.Pod}
}

type opponents struct{ adder, remover side }

func (s stay) opponents() opponents { return opponents{s.on.side(), s.off.side()} }

// firstFight finds the first run of trips by one pair that is fast enough, and returns that pair's trips from there on.
func (j *judge) firstFight(trips []stay) []stay {
	run := 0
	for i, trip := range trips {
		pair := trip.opponents()
		if run++; i > 0 && trips[i-1].opponents() != pair {
			run = 1
		}
		need, window := j.limits.FightTrips, j.limits.FightWindow
		if pair.adder == pair.remover {
			need, window = j.limits.SoloFightTrips, j.limits.SoloFightWindow
		}
		if first := i - need + 1; run >= need && trip.off.Time.Sub(trips[first].on.Time) <= window && j.reached(trip.off.Time) {
			return filter(trips[first:], func(s stay) bool { return s.opponents() == pair })
		}
	}
	return nil
}

func (j *judge) reportFight(trips []stay) {
	first, last := trips[0], trips[len(trips)-1]
	f := j.report(TaintFight, first.taint, first.on.Fact, "")
	length := last.off.Time.Sub(first.on.Time)
	f.Count, f.WindowSeconds = len(trips), length.Seconds()
	f.Culprit, f.Victim = first.off.party(), first.on.party()
	j.endEpisode(f, last.off.Time)
	for _, trip := range trips[:min(len(trips), 2)] {
		f.citeMove(trip.on)
		f.citeMove(trip.off)
	}
	f.citeMove(last.on)
	f.citeMove(last.off)

	rate := fmt.Sprintf("%s in %s, one every %s", phrase.Count(f.Count, "round trip"), phrase.Duration(length), phrase.Duration(length/time.Duration(f.Count)))
	adder, remover := first.on.who(), first.off.who()
	if pair := first.opponents(); pair.adder == pair.remover {
		f.Summary = fmt.Sprintf("%s keeps adding and removing %s: %s.", adder, first.taint.ID(), rate)
		f.Fix = "Look for two replicas without leader election, or two rules that disagree, and give the check behind the taint some hysteresis."
		f.doubt("One writer does both, so the check behind the taint may really be flapping.")
		return
	} else if pair.adder.writer == pair.remover.writer {
		adder, remover = adder+" (pod "+pair.adder.pod+")", remover+" (pod "+pair.remover.pod+")"
	}
	f.Summary = fmt.Sprintf("%s keeps adding %s, and %s keeps removing it: %s.", adder, first.taint.ID(), remover, rate)
	f.Why = "Each undoes the other, so neither will stop. A guard does not help with that."
	f.Fix = "Give the key one owner: make " + remover + " leave taints that it did not add, or stop " + adder + " from adding this one."
	if proof := trips[j.limits.FightTrips-1]; j.doubtBetween(first.on, proof.off) {
		f.doubt(missingWrites)
	}
}
