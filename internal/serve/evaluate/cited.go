package evaluate

import (
	"slices"

	"taintobserver/detect"
	"taintobserver/timeline"
)

// factIndex finds the facts that a finding cites, among thousands.
type factIndex struct {
	byAuditID map[string][]*timeline.Fact
	// snapshots are by their time, in microseconds, since they have no audit ID.
	snapshots map[int64][]*timeline.Fact
	// backfilled has an entry for each stored fact, and none for a carried one.
	backfilled map[*timeline.Fact]bool
}

func indexFacts(n *node) factIndex {
	index := factIndex{make(map[string][]*timeline.Fact, len(n.facts)), map[int64][]*timeline.Fact{}, make(map[*timeline.Fact]bool, len(n.stored))}
	for _, f := range n.facts {
		if index.byAuditID[f.AuditID] = append(index.byAuditID[f.AuditID], f); f.Kind == timeline.KindSnapshot {
			index.snapshots[f.Completed.UnixMicro()] = append(index.snapshots[f.Completed.UnixMicro()], f)
		}
	}
	for _, f := range n.stored {
		index.backfilled[f.Fact] = f.Backfilled
	}
	return index
}

// isStored reports whether the loaded facts hold a record of the same request.
func (x factIndex) isStored(cited *timeline.Fact) bool {
	return slices.ContainsFunc(x.byAuditID[cited.AuditID], func(f *timeline.Fact) bool {
		_, stored := x.backfilled[f]
		return stored && timeline.CompareRequests(f, cited) == 0
	})
}

// citedBy returns the facts in order of arrival at the apiserver.
func (x factIndex) citedBy(f *detect.Finding) []*timeline.Fact {
	cited := slices.Clone(x.snapshots[f.Time.UnixMicro()])
	cite := func(auditID string) {
		if auditID != "" {
			cited = append(cited, x.byAuditID[auditID]...)
		}
	}
	for _, e := range f.Evidence {
		cited = append(cited, x.snapshots[e.Time.UnixMicro()]...)
		cite(e.AuditID)
	}
	for _, party := range []*detect.Party{f.Culprit, f.Victim} {
		if party != nil {
			cite(party.AuditID)
		}
	}
	if f.Race != nil && f.Race.Base != nil {
		cite(f.Race.Base.AuditID)
	}
	return timeline.Distinct(cited)
}
