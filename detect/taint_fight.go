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
	first := len(j.findings)
	findTaintFights(j)
	overTaints := j.findings[first:]
	j.onCordons(findTaintFights)
	// The node controller mirrors each round over a cordon.
	for _, cordon := range j.findings[first+len(overTaints):] {
		for _, mirror := range overTaints {
			if mirror.Taint.ID() == mirrorID && mirror.Time.Sub(cordon.Time).Abs().Seconds() <= max(mirror.WindowSeconds, cordon.WindowSeconds) {
				j.replace(mirror.ID, cordon)
			}
		}
	}
}

func findTaintFights(j *judge) {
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

	rate := fmt.Sprintf("%s in %s, one every %s", phrase.Count(f.Count, "round trip"), phrase.Duration(length), phrase.Duration(period(trips)))
	adder, remover := first.on.who(), first.off.who()
	if pair := first.opponents(); pair.adder == pair.remover {
		f.Summary = fmt.Sprintf("%s keeps adding and removing %s: %s.", adder, first.taint.ID(), rate)
		if first.taint.IsCordon() {
			f.Summary = fmt.Sprintf("%s keeps cordoning and uncordoning the node: %s.", adder, rate)
		}
		f.Fix = "Look for two replicas without leader election, or two rules that disagree, and give the check behind the taint some hysteresis."
		if source := mirroredBy(first.taint.Key); source != "" && first.on.writer.IsNodeController() {
			f.Why, f.Fix = "This taint follows "+source+".", "Find out why "+source+" keeps changing (see kubectl describe node)."
		}
		f.doubt("One writer does both, so the check behind the taint may really be flapping.")
		return
	} else if pair.adder.writer == pair.remover.writer {
		adder, remover = adder+" (pod "+pair.adder.pod+")", remover+" (pod "+pair.remover.pod+")"
	}
	f.Summary = fmt.Sprintf("%s keeps adding %s, and %s keeps removing it: %s.", adder, first.taint.ID(), remover, rate)
	f.Why = "Each undoes the other, so neither will stop. A guard does not help with that."
	f.Fix = "Give the key one owner: make " + remover + " leave taints that it did not add, or stop " + adder + " from adding this one."
	switch source := mirroredBy(first.taint.Key); {
	case first.taint.IsCordon():
		f.Summary = fmt.Sprintf("%s keeps cordoning the node, and %s keeps uncordoning it: %s.", adder, remover, rate)
		f.Fix = "Make " + remover + " leave cordons that it did not set, or pause it for this node while " + adder + " needs the cordon."
	case source != "" && first.on.writer.IsNodeController():
		f.Why = "This taint follows " + source + ". The node controller puts it back for as long as that holds."
		f.Fix = "Fix the cause of " + source + " (see kubectl describe node), and the taint will go by itself. Removing it, as " + remover + " does, cannot help."
	case source != "" && first.off.writer.IsNodeController():
		f.Why = "This taint follows " + source + ". The node controller removes it whenever that does not hold."
		f.Fix = "Make " + adder + " use a key of its own, or set " + source + " itself."
	}
	if proof := trips[j.limits.FightTrips-1]; j.doubtBetween(first.on, proof.off) {
		f.doubt(missingWrites)
	}
}

// mirroredBy names what the node controller follows with a key, or returns "".
func mirroredBy(key string) string {
	if key == timeline.UnschedulableKey {
		return timeline.CordonKey
	}
	if condition := timeline.ConditionOf(key); condition != "" {
		return "the node condition " + condition
	}
	return ""
}

// period is the usual time between like writes. The first addition may be far older than the fight, so it is a median.
func period(trips []stay) time.Duration {
	if len(trips) == 1 {
		return trips[0].off.Time.Sub(trips[0].on.Time)
	}
	var waits []time.Duration
	for i, trip := range trips[1:] {
		waits = append(waits, trip.on.Time.Sub(trips[i].on.Time), trip.off.Time.Sub(trips[i].off.Time))
	}
	slices.Sort(waits)
	return waits[len(waits)/2]
}
