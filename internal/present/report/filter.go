package report

import (
	"slices"
	"time"

	"taintobserver/detect"
)

// Filter narrows what is shown, never what is judged. An empty field lets everything through.
type Filter struct {
	Clusters, Nodes []string
	Kinds           []detect.Kind
	Since, Until    time.Time
	MinConfidence   detect.Confidence
}

// Match goes by the finding's own time.
func (f Filter) Match(finding *detect.Finding) bool {
	return allows(f.Clusters, finding.Cluster) && allows(f.Nodes, finding.Node) && allows(f.Kinds, finding.Kind) &&
		!finding.Time.Before(f.Since) && (f.Until.IsZero() || !finding.Time.After(f.Until)) &&
		finding.Confidence.Rank() >= f.MinConfidence.Rank()
}

func allows[T comparable](allowed []T, value T) bool {
	return len(allowed) == 0 || slices.Contains(allowed, value)
}
