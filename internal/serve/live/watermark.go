package live

import (
	"slices"
	"sort"
	"time"

	"taintobserver/store"
	"taintobserver/timeline"
)

// maxMoments bounds the memory of a clock that a backlog holds for long.
const maxMoments = 1024

// clock works out one cluster's watermark: the log time up to which no more events are expected.
type clock struct {
	// moments are in order of wall-clock time. Each lasts until the next.
	moments []moment
	// abandoned holds the senders whose silence has been recorded as a gap.
	abandoned map[store.Sender]bool
}

type moment struct {
	at time.Time
	progress
}

// progress is how far a cluster's senders had come.
type progress struct {
	// frontier is what all live senders had delivered, and latest what any had.
	frontier, latest time.Time
	heard            time.Time
	// steady means that events were coming in order, so that log time can stand in for the wall clock.
	steady bool
}

// silence says when a sender is let go.
type silence struct {
	settle, timeout time.Duration
	// excused is when this replica last became able to hear senders.
	excused time.Time
}

func (s silence) letGo(sender store.Sender, now time.Time) bool {
	return now.Sub(later(sender.Heard, s.excused)) > max(s.timeout, s.settle)
}

func lastWord(senders []store.Sender) (heard time.Time) {
	for _, s := range senders {
		heard = later(heard, s.Heard)
	}
	return heard
}

// observe notes the senders' progress. latest also counts what was backfilled.
func (c *clock) observe(now time.Time, senders []store.Sender, latest time.Time, rule silence) {
	heard := lastWord(senders)
	p := progress{frontier: latest, latest: latest, heard: later(heard, rule.excused), steady: true}
	for _, s := range senders {
		// Silence counts only while others speak, so that letting go and recording its gap come together.
		if !rule.letGo(s, heard) {
			p.frontier = earlier(p.frontier, s.Delivered)
			p.steady = p.steady && inOrder(s.Kind) && now.Sub(s.Resumed) > rule.settle
		}
	}
	if n := len(c.moments); n > 0 && c.moments[n-1].progress == p {
		return
	}
	if len(c.moments) >= maxMoments {
		// An older moment standing in for a newer one only delays judging.
		i := 0
		c.moments = slices.DeleteFunc(c.moments, func(moment) bool { i++; return i%2 == 0 })
		for i := range c.moments {
			c.moments[i].heard = now
		}
	}
	c.moments = append(c.moments, moment{now, p})
}

// at returns the index of the moment in force at a wall-clock time, or -1.
func (c *clock) at(t time.Time) int {
	return sort.Search(len(c.moments), func(i int) bool { return c.moments[i].at.After(t) }) - 1
}

// watermark returns the watermark as of a wall-clock time, by which all that was delivered must be in the store.
func (c *clock) watermark(asOf time.Time, settle time.Duration) time.Time {
	current := c.at(asOf)
	if current < 0 {
		return time.Time{}
	}
	var mark time.Time
	switch m := c.moments[current]; {
	case asOf.Sub(m.heard) >= settle:
		mark = m.latest
	case m.steady && !m.frontier.IsZero():
		mark = m.frontier.Add(-settle)
	}
	if settled := c.at(asOf.Add(-settle)); settled >= 0 {
		mark = later(mark, c.moments[settled].frontier)
		c.moments = c.moments[settled:]
	}
	// An event stamped ahead of the wall clock cannot hurry it.
	return earlier(mark, asOf.Add(-settle).UTC().Truncate(time.Microsecond))
}

// abandon returns a gap for each sender that the others have newly gone on without.
func (c *clock) abandon(senders []store.Sender, rule silence) []*timeline.Fact {
	heard := lastWord(senders)
	var gaps []*timeline.Fact
	var abandoned map[store.Sender]bool
	for _, s := range senders {
		if !drops(s.Kind) || !rule.letGo(s, heard) {
			continue
		}
		if abandoned == nil {
			abandoned = map[store.Sender]bool{}
		}
		if abandoned[s] = true; !c.abandoned[s] {
			gaps = append(gaps, newGap(s.Cluster, s.Delivered, s.Delivered.Add(max(rule.timeout, rule.settle)), s.Name+" fell silent, and was let go"))
		}
	}
	c.abandoned = abandoned
	return gaps
}
