package decode

import (
	"slices"
	"sort"
	"time"
)

// A time stamp is stray when it alone lies more than strayDistance past a busy log,
// which is one that had events in busySeconds different seconds of its last busySpan.
const (
	strayDistance = 30 * time.Minute
	busySpan      = 5 * time.Minute
	busySeconds   = 20
	maxStrays     = 12
)

// Ending keeps the last few seconds of a log in which anything happened. The zero value works.
type Ending struct {
	// seconds are in order of time.
	seconds []second
}

type second struct {
	unix int64
	// received is when one of its requests arrived, and last is its latest stamp.
	received, last time.Time
	// confirmed says that another request bears the time out, or that a witness states it.
	confirmed bool
}

// Add notes an event.
func (e *Ending) Add(received, completed time.Time, confirmed bool) {
	e.add(second{completed.Unix(), received, completed, confirmed})
}

// Join adds all that another has noted.
func (e *Ending) Join(other Ending) {
	for _, s := range other.seconds {
		e.add(s)
	}
}

func (e *Ending) add(s second) {
	const kept = busySeconds + maxStrays
	at := len(e.seconds)
	if at > 0 && e.seconds[at-1].unix > s.unix {
		if at == kept && s.unix < e.seconds[0].unix {
			return
		}
		at = sort.Search(at, func(i int) bool { return e.seconds[i].unix > s.unix })
	}
	if at == 0 || e.seconds[at-1].unix != s.unix {
		if e.seconds = slices.Insert(e.seconds, at, s); len(e.seconds) > kept {
			e.seconds = slices.Delete(e.seconds, 0, 1)
		}
		return
	}
	same := &e.seconds[at-1]
	if same.confirmed = same.confirmed || s.confirmed || !s.received.Equal(same.received); s.last.After(same.last) {
		same.last = s.last
	}
}

// Strays returns the stray stamps, and the last one before them.
func (e *Ending) Strays() (strays []time.Time, end time.Time) {
	for at := len(e.seconds) - 1; at >= busySeconds && !e.seconds[at].confirmed; at-- {
		stray, before := e.seconds[at], e.seconds[at-1]
		if stray.last.Sub(before.last) <= strayDistance {
			// The two stages of one request may fall in two seconds.
			if before.received.Equal(stray.received) {
				continue
			}
			break
		}
		if strays = append(strays, stray.last); before.last.Sub(e.seconds[at-busySeconds].last) <= busySpan {
			slices.Reverse(strays)
			return strays, before.last
		}
	}
	return nil, time.Time{}
}
