package live

import (
	"maps"
	"slices"
	"time"

	"taintobserver/ingest"
	"taintobserver/store"
)

const (
	// apiserverRetries is a little under the time after which an apiserver gives a batch up.
	apiserverRetries = 75 * time.Second
	// batchWait is the longest that an apiserver sits on an event, by default.
	batchWait = 30 * time.Second
	// A cluster's senders past maxSenders, or silent for forgetSenders while others are not, are dropped from the report.
	maxSenders    = 256
	forgetSenders = 24 * time.Hour
)

// drops reports whether a kind of sender gives up on what it cannot deliver.
func drops(kind store.SenderKind) bool { return kind == store.Webhook || kind == store.Firehose }

// inOrder reports whether a kind of sender delivers roughly in order of log time.
func inOrder(kind store.SenderKind) bool { return kind == store.Webhook || kind == store.Follow }

// ledger is what one replica has taken in, by cluster. A list of senders is never changed in place.
type ledger struct {
	senders map[string][]store.Sender
	counts  map[string]ingest.Counts
}

func newLedger() ledger { return ledger{map[string][]store.Sender{}, map[string]ingest.Counts{}} }

func (l ledger) clone() ledger { return ledger{maps.Clone(l.senders), maps.Clone(l.counts)} }

func (l ledger) note(group []*delivery, now time.Time) {
	for _, d := range group {
		for cluster, counts := range d.batch.Counts {
			l.counts[cluster] = l.counts[cluster].Plus(counts)
			if counts.Last.IsZero() {
				continue
			}
			s := store.Sender{Cluster: cluster, Kind: d.kind, Name: d.name, Delivered: counts.Last, Heard: now}
			last := lastHeard(l.senders[cluster], d.kind, d.name)
			if !last.Heard.IsZero() && (now.Sub(last.Heard) > 2*batchWait || last.Delivered.Sub(counts.First) > batchWait) {
				s.Resumed = now
			}
			l.senders[cluster] = trimSenders(mergeSender(l.senders[cluster], s), now)
		}
	}
}

// mergeSender returns a new list, in which s is joined with any earlier word of the same sender.
func mergeSender(senders []store.Sender, s store.Sender) []store.Sender {
	senders = slices.Clone(senders)
	for i, old := range senders {
		if old.Kind == s.Kind && old.Name == s.Name {
			s.Delivered, s.Heard, s.Resumed = later(s.Delivered, old.Delivered), later(s.Heard, old.Heard), later(s.Resumed, old.Resumed)
			senders[i] = s
			return senders
		}
	}
	return append(senders, s)
}

func trimSenders(senders []store.Sender, now time.Time) []store.Sender {
	if len(senders) > maxSenders {
		slices.SortFunc(senders, func(a, b store.Sender) int { return b.Heard.Compare(a.Heard) })
		senders = senders[:maxSenders]
	}
	return slices.DeleteFunc(senders, func(s store.Sender) bool { return now.Sub(s.Heard) > forgetSenders })
}

// lastHeard returns how far the named sender has come. For a new one, it returns how far any has.
func lastHeard(senders []store.Sender, kind store.SenderKind, name string) store.Sender {
	var same, all store.Sender
	for _, s := range senders {
		all.Delivered, all.Heard = later(all.Delivered, s.Delivered), later(all.Heard, s.Heard)
		if s.Kind == kind && s.Name == name {
			same.Delivered, same.Heard = later(same.Delivered, s.Delivered), later(same.Heard, s.Heard)
		}
	}
	if same.Heard.IsZero() {
		return all
	}
	return same
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// sooner is earlier for times of which zero means "never".
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || b.IsZero() {
		return later(a, b)
	}
	return earlier(a, b)
}
