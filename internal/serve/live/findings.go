package live

import (
	"math"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"taintobserver/detect"
	"taintobserver/store"
	"taintobserver/timeline"
)

// reconciler brings a node's stored findings into line with those that detection makes now.
type reconciler struct {
	*node
	watermark, now time.Time
	revision       store.Revision
	// settled is false while more late facts are expected.
	settled bool
}

// reconcile returns all of the node's findings, and those among them that are new or changed.
func (r *reconciler) reconcile(known []store.Finding, made []detect.Finding) (all, changed []store.Finding) {
	superseded := map[string]bool{}
	for _, f := range made {
		for _, id := range f.Supersedes {
			superseded[id] = true
		}
	}
	made = slices.Clone(made)
	matches := make([]*detect.Finding, len(known))
	take := func(i int, same func(detect.Finding) bool) {
		if at := slices.IndexFunc(made, same); at >= 0 && matches[i] == nil {
			matches[i] = new(made[at])
			made = slices.Delete(made, at, at+1)
		}
	}
	for i, old := range known {
		take(i, func(f detect.Finding) bool { return f.ID == old.ID })
	}
	// A stuck taint that is seen again in a shortened history may seem to have begun with another write.
	for i, old := range known {
		if lasts(old.Kind) && old.Status == detect.Open && r.isFrozen(old) {
			take(i, func(f detect.Finding) bool {
				return f.Kind == old.Kind && f.NodeUID == old.NodeUID && f.Taint.ID() == old.Taint.ID() && !f.Time.After(later(r.frozen, r.before.Heard))
			})
		}
	}

	latest := store.NewRevision(detect.RulesVersion, r.watermark, math.MaxInt)
	for i, old := range known {
		next := old
		if old.Revision <= latest {
			next = r.update(old, matches[i], superseded[old.ID])
		}
		if !sameJSON(next.Finding, old.Finding) || !next.PagedAt.Equal(old.PagedAt) {
			next.Revision = max(r.revision, old.Revision)
			changed = append(changed, next)
		}
		all = append(all, next)
	}
	for _, f := range made {
		// A cut history can show events that did not happen, but not a taint that is not there.
		if r.settled && (f.Time.After(r.frozen) || r.thawed.holds(f.Time) && f.Time.After(r.wholeAfter) || lasts(f.Kind) && f.Status == detect.Open) {
			next := r.accept(store.Finding{Revision: r.revision}, f)
			all, changed = append(all, next), append(changed, next)
		}
	}
	return all, changed
}

// isFrozen reports whether a finding's evidence is no longer whole, so that judging it again would prove nothing.
func (r *reconciler) isFrozen(f store.Finding) bool {
	if f.Time.After(r.frozen) {
		return false
	}
	stored := func(cited *timeline.Fact) bool {
		return slices.ContainsFunc(r.stored, func(s store.Fact) bool { return s.AuditID == cited.AuditID && s.Received.Equal(cited.Received) })
	}
	for _, cited := range f.Cited {
		if !stored(cited) {
			return true
		}
	}
	return !r.thawed.holds(f.Time)
}

func (r *reconciler) update(old store.Finding, made *detect.Finding, superseded bool) store.Finding {
	standing := old.Status != detect.Withdrawn && old.Status != detect.Superseded
	switch frozen := r.isFrozen(old); {
	case made != nil && !r.settled && (!standing || made.Confidence.Rank() > old.Confidence.Rank() || made.Severity.Rank() > old.Severity.Rank()):
	case made != nil && !frozen:
		return r.accept(old, *made)
	case !standing:
	case superseded:
		if r.settled {
			old.Status = detect.Superseded
		}
	case !frozen:
		old.Status = detect.Withdrawn
	case made != nil && (old.Status != detect.Resolved || made.Status == detect.Ignored):
		old.Status, old.ResolvedAt, old.IgnoredBecause = made.Status, made.ResolvedAt, made.IgnoredBecause
	case r.putRight(old):
		old.Status, old.ResolvedAt = detect.Resolved, new(r.record.Heard)
	}
	return r.closeIfGone(old)
}

// putRight tells from the node's state whether a frozen finding has ended.
func (r *reconciler) putRight(f store.Finding) bool {
	if f.Status != detect.Open || r.record.State == nil || r.record.Heard.After(r.watermark) {
		return false
	}
	state := r.record.State.State
	replaced := f.NodeUID != "" && state.UID != "" && state.UID != f.NodeUID
	if lasts(f.Kind) || f.Change == detect.Resurrected {
		return replaced || !state.Taints.Has(f.Taint.ID())
	}
	return replaced || f.Change == detect.Dropped && state.Taints.Has(f.Taint.ID())
}

// closeIfGone closes what detection cannot: the findings of a node that has long been unheard of, or that it no longer sees.
func (r *reconciler) closeIfGone(f store.Finding) store.Finding {
	if f.Status == detect.Open && r.record.Gone && (r.watermark.Sub(r.record.Heard) > unheardOf || r.isFrozen(f)) {
		f.Status, f.ResolvedAt = detect.Resolved, new(r.record.Heard)
	}
	return f
}

func (r *reconciler) accept(f store.Finding, made detect.Finding) store.Finding {
	made.Acknowledged = f.Acknowledged
	f.Finding, f.Cited = made, citedFacts(&made, r.facts)
	f = r.closeIfGone(f)
	if f.PagedAt.IsZero() && r.settled && qualifies(&f.Finding, r.now) && !r.backfilled(f.Cited) {
		f.PagedAt = r.now.UTC().Truncate(time.Microsecond)
	}
	return f
}

// backfilled reports whether the newest of the facts came from an old log. With none cited, the node's newest decides.
func (r *reconciler) backfilled(cited []*timeline.Fact) bool {
	for _, f := range slices.Backward(r.stored) {
		if len(cited) == 0 || slices.Contains(cited, f.Fact) {
			return f.Backfilled
		}
	}
	return len(r.stored) == 0 || r.stored[len(r.stored)-1].Backfilled
}

func citedFacts(f *detect.Finding, facts []*timeline.Fact) []*timeline.Fact {
	ids := map[string]bool{}
	times := map[int64]bool{f.Time.UnixMicro(): true}
	for _, e := range f.Evidence {
		ids[e.AuditID], times[e.Time.UnixMicro()] = true, true
	}
	for _, party := range []*detect.Party{f.Culprit, f.Victim} {
		if party != nil {
			ids[party.AuditID] = true
		}
	}
	if f.Race != nil && f.Race.Base != nil {
		ids[f.Race.Base.AuditID] = true
	}
	var cited []*timeline.Fact
	for _, fact := range facts {
		if fact.AuditID != "" && ids[fact.AuditID] || fact.Kind == timeline.KindSnapshot && times[fact.Completed.UnixMicro()] {
			cited = append(cited, fact)
		}
	}
	return withoutFinished(cited)
}

// logFindings writes a line for each finding that is new, or whose standing has changed.
func logFindings(log zerolog.Logger, known, changed []store.Finding) {
	for _, f := range changed {
		message := "finding"
		if i := slices.IndexFunc(known, func(old store.Finding) bool { return old.ID == f.ID }); i >= 0 {
			if old := known[i]; old.Status == f.Status && old.Confidence == f.Confidence && old.Severity == f.Severity {
				continue
			}
			message = "finding changed"
		}
		level := zerolog.InfoLevel
		if Alerting(&f, f.PagedAt) {
			level = zerolog.WarnLevel
		}
		line := log.WithLevel(level).Str("id", f.ID).Str("kind", string(f.Kind)).Str("status", string(f.Status)).
			Str("severity", string(f.Severity)).Str("confidence", string(f.Confidence)).
			Str("cluster", f.Cluster).Str("node", f.Node).Str("taint", f.Taint.ID().String()).Time("at", f.Time)
		if f.Culprit != nil {
			line.Str("culprit", f.Culprit.Writer)
		}
		line.Str("summary", f.Summary).Msg(message)
	}
}
