package live

import (
	"context"
	"slices"
	"time"

	"taintobserver/detect"
	"taintobserver/store"
)

const (
	// pageFor is how long a finding about something that happened stays up.
	pageFor = 15 * time.Minute
	// tooOldToPage is the age past which it is history, and nobody need be woken.
	tooOldToPage = time.Hour
)

// pageable says whether a finding, as it stands, is one to alert on.
func pageable(f *detect.Finding) bool {
	switch {
	case f.Confidence != detect.High || f.Severity == detect.Info:
		return false
	case f.Kind == detect.LostUpdate && f.Severity != detect.Critical:
		return false
	}
	return f.Status == detect.Open || f.Status == detect.Resolved && !lasts(f.Kind)
}

func qualifies(f *detect.Finding, now time.Time) bool {
	return pageable(f) && (lasts(f.Kind) || now.Sub(f.Time) <= tooOldToPage)
}

// Alerting reports whether a finding is up at a wall-clock time.
func Alerting(f *store.Finding, now time.Time) bool {
	return f.Acknowledged == nil && !f.PagedAt.IsZero() && pageable(&f.Finding) && (lasts(f.Kind) || now.Sub(f.PagedAt) <= pageFor)
}

// Alerts returns the findings that are up, in the order in which they qualified. Every replica gets the same.
func Alerts(ctx context.Context, s store.Store, now time.Time) ([]store.Finding, error) {
	var alerts []store.Finding
	high := []detect.Confidence{detect.High}
	for _, query := range []store.FindingQuery{
		{Confidences: high, Kinds: slices.DeleteFunc(slices.Clone(detect.Kinds()), lasts), PagedSince: now.Add(-pageFor)},
		{Confidences: high, Kinds: []detect.Kind{detect.OrphanedTaint, detect.BootstrapDeadlock}, Statuses: []detect.Status{detect.Open}},
	} {
		findings, err := s.Findings(ctx, query)
		if err != nil {
			return nil, err
		}
		alerts = append(alerts, slices.DeleteFunc(findings, func(f store.Finding) bool { return !Alerting(&f, now) })...)
	}
	slices.SortStableFunc(alerts, func(a, b store.Finding) int { return a.PagedAt.Compare(b.PagedAt) })
	return alerts, nil
}
