package ask

import (
	"context"
	"slices"

	"taintobserver/detect"
	"taintobserver/internal/present/report"
	"taintobserver/timeline"
)

// Writers counts only the writes in the filter's time that changed one of its taints, or tried to.
func (a *Archive) Writers(ctx context.Context, f Filter) (report.Writers, error) {
	var stats []detect.WriterStats
	merged := 0
	err := a.each(ctx, f, func(c *Cluster, _ string, v detect.Verdict) {
		findings := slices.DeleteFunc(slices.Clone(v.Findings), func(finding detect.Finding) bool { return !f.HasTime(finding.Time) || !f.HasTaint(finding.Taint) })
		for _, h := range v.Histories {
			for _, s := range c.Context.WritersOf(f.part(h), findings) {
				s.Keys = slices.DeleteFunc(s.Keys, func(key string) bool { return !f.hasKey(key) })
				stats = append(stats, s)
			}
		}
		if len(stats) > 2*merged+1000 {
			stats = detect.MergeWriters(stats)
			merged = len(stats)
		}
	})
	return report.Writers{Writers: detect.MergeWriters(stats), Coverage: a.Coverage}, err
}

func (f Filter) hasKey(key string) bool {
	return anyPattern(f.Taints, func(p detect.Pattern) bool { return keyOf(p).Matches(key) })
}

// part returns the steps and refused writes of a history that the filter lets through.
func (f Filter) part(h *timeline.History) *timeline.History {
	part := *h
	part.Steps = slices.DeleteFunc(slices.Clone(h.Steps), func(s timeline.Step) bool {
		touches := slices.ContainsFunc(s.ChangesWithCordon(), func(c timeline.Change) bool { return f.HasTaint(c.Taint) })
		return !f.HasTime(s.Time) || len(f.Taints) > 0 && !touches
	})
	part.Rejected = slices.DeleteFunc(slices.Clone(h.Rejected), func(refused *timeline.Fact) bool {
		return !f.HasTime(refused.Completed) || len(f.Taints) > 0 && !f.wouldTouch(h, refused)
	})
	return &part
}

func (f Filter) wouldTouch(h *timeline.History, refused *timeline.Fact) bool {
	if refused.Write.Request == nil || len(h.Steps) == 0 {
		return false
	}
	before := stepAt(h, refused.Completed).After
	sent, ok := refused.Write.Request.Apply(before)
	return ok && slices.ContainsFunc(timeline.Diff(before, sent), func(c timeline.Change) bool { return f.HasTaint(c.Taint) })
}
