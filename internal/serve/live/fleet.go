package live

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"taintobserver/ingest"
	"taintobserver/store"
	"taintobserver/timeline"
)

// restartGrace is how long before this replica's start another may have been seen, and still be waited for.
const restartGrace = time.Hour

// fleet is what this replica knows of all the replicas that share its store.
type fleet struct {
	self     string
	timeout  time.Duration
	replicas map[string]*peer
	// read is when the reports were last read.
	read time.Time
}

type peer struct {
	store.Replica
	// excused is when the store was last reachable again. Nobody could report while it was not.
	excused time.Time
	// outage is the length of time for which it may have spooled events without reporting them.
	outage time.Duration
	gone   bool
}

// update takes new reports, and returns the gaps left by replicas that are now given up.
func (f *fleet) update(reports []store.Replica, now time.Time, recovered bool) []*timeline.Fact {
	for _, r := range reports {
		if old := f.replicas[r.ID]; old == nil || r.Seen.After(old.Seen) || r.Stopped && !old.Stopped || r.ID == f.self {
			f.replicas[r.ID] = &peer{Replica: r, gone: now.Sub(r.Seen) > restartGrace}
		}
	}
	var gaps []*timeline.Fact
	for _, p := range f.replicas {
		if recovered {
			p.excused = now
			if !f.read.IsZero() {
				p.outage = now.Sub(p.Seen)
			}
		}
		if !p.gone && now.Sub(later(p.Seen, p.excused)) > f.timeout {
			p.gone = true
			gaps = append(gaps, p.lostEvents(f.timeout)...)
		}
	}
	f.read = now
	return gaps
}

// spooling reports whether the replica may hold events that nobody else has.
func (p *peer) spooling() bool {
	return !p.Stopped || slices.ContainsFunc(p.Backlogs, func(b store.Backlog) bool { return b.Name == SpoolBacklog && b.Waiting > 0 })
}

func (p *peer) lostEvents(timeout time.Duration) []*timeline.Fact {
	if !p.spooling() {
		return nil
	}
	var behind time.Duration
	for _, b := range p.Backlogs {
		if b.Name == SpoolBacklog {
			behind = p.Seen.Sub(later(b.CaughtUp, p.Started))
		}
	}
	var gaps []*timeline.Fact
	for _, s := range p.Senders {
		// Kafka gives what it had not stored to another member.
		if s.Kind != store.Kafka && p.Seen.Sub(s.Heard) < behind+apiserverRetries {
			gaps = append(gaps, newGap(s.Cluster, s.Delivered.Add(-behind), s.Delivered.Add(timeout+p.outage), "the replica "+p.ID+" was lost"))
		}
	}
	return gaps
}

// Hold is what keeps every cluster from being judged up to the present.
type Hold struct {
	Replica string `json:"replica"`
	// Backlog has no name if the replica itself has not reported since CaughtUp.
	store.Backlog
}

func (h Hold) String() string {
	switch {
	case h.Name == "":
		return "the replica " + h.Replica
	case h.Problem != "":
		return h.Name + " on the replica " + h.Replica + ": " + h.Problem
	}
	return h.Name + " on the replica " + h.Replica
}

// view is the fleet's progress at one moment.
type view struct {
	now time.Time
	// hold.CaughtUp is the wall-clock time by which all that any replica had taken in is in the store.
	hold    Hold
	judges  []string
	senders map[string][]store.Sender
	counts  map[string]ingest.Counts
	// elsewhere and countedElsewhere leave out this replica's share.
	elsewhere        map[string][]store.Sender
	countedElsewhere map[string]ingest.Counts
	replicas         []ReplicaStatus
}

func (f *fleet) view(now time.Time) *view {
	v := &view{
		now: now, hold: Hold{Backlog: store.Backlog{CaughtUp: now}},
		senders: map[string][]store.Sender{}, counts: map[string]ingest.Counts{},
		elsewhere: map[string][]store.Sender{}, countedElsewhere: map[string]ingest.Counts{},
	}
	for _, id := range slices.Sorted(maps.Keys(f.replicas)) {
		p := f.replicas[id]
		for cluster, counts := range p.Counts {
			v.counts[cluster] = v.counts[cluster].Plus(counts)
			if id != f.self {
				v.countedElsewhere[cluster] = v.countedElsewhere[cluster].Plus(counts)
			}
		}
		for _, s := range p.Senders {
			v.senders[s.Cluster] = mergeSender(v.senders[s.Cluster], s)
			if id != f.self {
				v.elsewhere[s.Cluster] = mergeSender(v.elsewhere[s.Cluster], s)
			}
		}
		if p.gone || !p.spooling() {
			continue
		}
		v.replicas = append(v.replicas, ReplicaStatus{ID: id, Seen: p.Seen, Backlogs: p.Backlogs})
		if !p.Stopped {
			v.judges = append(v.judges, id)
		}
		for _, b := range append(slices.Clip(p.Backlogs), store.Backlog{CaughtUp: p.Seen}) {
			if b.CaughtUp.Before(v.hold.CaughtUp) {
				v.hold = Hold{id, b}
			}
		}
	}
	return v
}

// judgeOf uses rendezvous hashing, so that a replica's coming or going moves only its own clusters.
func (v *view) judgeOf(cluster string) string {
	var judge string
	var best [sha256.Size]byte
	for _, id := range v.judges {
		if score := sha256.Sum256([]byte(id + "\x00" + cluster)); bytes.Compare(score[:], best[:]) >= 0 {
			judge, best = id, score
		}
	}
	return judge
}
