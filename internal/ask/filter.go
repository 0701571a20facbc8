package ask

import (
	"context"
	"slices"
	"strings"
	"time"

	"taintobserver/detect"
	"taintobserver/timeline"
)

// Filter narrows what is shown, never what is judged. An empty field lets everything through.
type Filter struct {
	Nodes []string
	// Taints are patterns of a key, of key:Effect or of key=value:Effect. "cordon" stands for the cordon's key.
	Taints []string
	// Writers are patterns of a user, a program or a writer's short name.
	Writers      []string
	Since, Until time.Time
}

// HasTime includes both ends.
func (f Filter) HasTime(at time.Time) bool {
	return !at.Before(f.Since) && (f.Until.IsZero() || !at.After(f.Until))
}

// HasTaint reports whether the filter lets a taint through.
func (f Filter) HasTaint(t timeline.Taint) bool {
	return anyPattern(f.Taints, func(p detect.Pattern) bool {
		return p.Matches(t.Key) || p.Matches(t.ID().String()) || p.Matches(t.String()) || p.Matches(t.Key+"="+t.Value) || p == cordonAlias && t.IsCordon()
	})
}

const cordonAlias = "cordon"

// HasWriter reports whether the filter lets a writer through.
func (f Filter) HasWriter(w timeline.Writer) bool {
	return anyPattern(f.Writers, func(p detect.Pattern) bool { return p.MatchesWriter(w) })
}

// HasFinding goes by the finding's own time, and by its culprit. A deadlock is about both of its taints.
func (f Filter) HasFinding(finding *detect.Finding) bool {
	return f.HasTime(finding.Time) && (len(f.Nodes) == 0 || slices.Contains(f.Nodes, finding.Node)) &&
		(f.HasTaint(finding.Taint) || finding.Deadlock != nil && f.HasTaint(finding.Deadlock.Gate)) &&
		anyPattern(f.Writers, func(p detect.Pattern) bool { return p.MatchesParty(finding.Culprit) })
}

func anyPattern(patterns []string, matches func(detect.Pattern) bool) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p string) bool { return matches(detect.Pattern(p)) })
}

// UnknownKeys says which of the filter's taints match none of the keys, with near matches.
func (f Filter) UnknownKeys(keys []string) []string {
	var notes []string
	for _, pattern := range f.Taints {
		if key := keyOf(detect.Pattern(pattern)); !slices.ContainsFunc(keys, key.Matches) {
			notes = append(notes, unknown("taint key", string(key), slices.Clone(keys)).Message)
		}
	}
	return notes
}

// keyOf cuts the value and the effect off a pattern of a taint.
func keyOf(p detect.Pattern) detect.Pattern {
	if p == cordonAlias {
		return timeline.CordonKey
	}
	return p[:strings.IndexAny(string(p)+":", ":=")]
}

// UnknownWriters says which of the filter's writers match none of the given ones, with near matches.
func (f Filter) UnknownWriters(writers []timeline.Writer) []string {
	var notes, names []string
	for _, w := range writers {
		names = append(names, w.Name())
	}
	for _, pattern := range f.Writers {
		if !slices.ContainsFunc(writers, detect.Pattern(pattern).MatchesWriter) {
			notes = append(notes, unknown("writer of taints", pattern, slices.Clone(names)).Message)
		}
	}
	return notes
}

// each visits the verdicts of the nodes that the filter may let through.
func (a *Archive) each(ctx context.Context, f Filter, visit func(c *Cluster, node string, v detect.Verdict)) error {
	for _, c := range a.Clusters {
		nodes := slices.Compact(slices.Sorted(slices.Values(f.Nodes)))
		if len(nodes) == 0 {
			var err error
			if nodes, err = c.nodeNames(ctx, f.Since); err != nil {
				return err
			}
		}
		if err := c.Verdicts(ctx, nodes, func(node string, v detect.Verdict) { visit(c, node, v) }); err != nil {
			return err
		}
	}
	return nil
}
