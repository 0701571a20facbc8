// Package alerting says which findings alert, and for how long. All that it goes by is in the
// store, so every replica, and a restarted one, shows the same alerts.
//
// A finding at high confidence pages, and some at medium warn. One that stays open alerts until it is
// closed. A lost update alerts while the node's repair has something to do for it. The others alert for a fixed time.
package alerting

import (
	"time"

	"taintobserver/detect"
	"taintobserver/internal/repair"
	"taintobserver/internal/serve/internal/times"
	"taintobserver/store"
)

const (
	// fixedTime is how long a finding about something that happened stays up.
	fixedTime = 15 * time.Minute
	// tooOld is the age past which such a finding is history, and nobody need be woken.
	tooOld = time.Hour
	// DefaultAtLeast covers a scrape and a rule's evaluation, at Prometheus' default of a minute each.
	DefaultAtLeast = 2 * time.Minute
)

func staysOpen(f *detect.Finding) bool { return f.Kind.Rule().StaysOpen }

// stands reports whether a finding has a status that can alert.
func stands(f *detect.Finding) bool {
	return f.Status == detect.Open || f.Status == detect.Resolved && !staysOpen(f)
}

// Pages reports whether a finding has paged, and still is one that pages.
func Pages(f *store.Finding) bool { return !f.PagedAt.IsZero() && stands(&f.Finding) && f.Alerts() }

// Node holds the state of one node's alerts, by finding ID, while its judge brings that up to date.
type Node map[string]store.Alert

// Mute keeps a finding from ever alerting, unless it has already.
// A state that only warns is left alone, since that wakes nobody and is still true.
func (n Node) Mute(f *detect.Finding) {
	if state := n[f.ID]; f.Alerts() || f.Warns() && !staysOpen(f) {
		state.Muted = true
		n[f.ID] = state
	}
}

// Raise notes the moment at which a finding first qualifies to page, or to warn.
func (n Node) Raise(f *store.Finding, now time.Time) {
	state := n[f.ID]
	if state.Muted || !stands(&f.Finding) || !staysOpen(&f.Finding) && now.Sub(f.Time) > tooOld {
		return
	}
	if f.Alerts() && f.PagedAt.IsZero() {
		f.PagedAt = times.Stored(now)
	} else if f.Warns() && state.WarnedAt.IsZero() {
		state.WarnedAt = times.Stored(now)
		n[f.ID] = state
	}
}

// Settle returns the state to store, given the node's findings. plan is called only if a lost update pages.
func (n Node) Settle(findings []store.Finding, plan func() repair.Repair, now time.Time) map[string]store.Alert {
	next := map[string]store.Alert{}
	for id, state := range n {
		if !state.WarnedAt.IsZero() && now.Sub(state.WarnedAt) <= tooOld {
			next[id] = store.Alert{WarnedAt: state.WarnedAt}
		}
	}
	for i := range findings {
		f := &findings[i]
		state := n[f.ID]
		if staysOpen(&f.Finding) && (f.Status == detect.Open || f.Status == detect.Ignored) {
			state.Repairable = false
		} else {
			state = store.Alert{
				WarnedAt: next[f.ID].WarnedAt,
				Muted:    state.Muted && f.PagedAt.IsZero() && now.Sub(f.Time) <= tooOld,
				// An alert that has ended does not come back.
				Repairable: f.Kind == detect.LostUpdate && f.Status == detect.Open && Pages(f) &&
					(state.Repairable || now.Sub(f.PagedAt) <= fixedTime) && plan().Mends(f.ID),
			}
		}
		if state != (store.Alert{}) {
			next[f.ID] = state
		}
	}
	return next
}
