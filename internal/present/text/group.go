package text

import (
	"slices"

	"taintobserver/detect"
)

// incident is the findings that are told as one: those of one write, or the pods of one node and taint.
type incident []*detect.Finding

// story is the incidents that repeat one fault, worst first.
type story struct {
	incidents []incident
	// aftermath holds the orphans that the story's lost updates left behind.
	aftermath []*detect.Finding
}

func (s *story) findings() []*detect.Finding { return slices.Concat(s.incidents...) }

type groupKey struct {
	cluster, node, who, what, detail string
	kind                             detect.Kind
	ignored                          bool
}

func culpritOf(f *detect.Finding) string {
	if f.Culprit == nil {
		return ""
	}
	return f.Culprit.Writer
}

func incidentKey(f *detect.Finding) groupKey {
	key := groupKey{cluster: f.Cluster, node: f.Node, kind: f.Kind, ignored: f.Status == detect.Ignored}
	switch {
	case f.Kind == detect.SchedulingGap:
		key.what = f.Taint.ID().String()
	case f.Culprit != nil && (f.Kind == detect.LostUpdate || f.Kind == detect.DuplicateTaint):
		key.who, key.what = f.Culprit.Writer, f.Culprit.AuditID+f.Culprit.Time.String()
	default:
		key.what = f.ID
	}
	return key
}

func storyKey(f *detect.Finding) groupKey {
	key := groupKey{cluster: f.Cluster, who: culpritOf(f), kind: f.Kind, ignored: f.Status == detect.Ignored}
	if f.Kind == detect.LostUpdate {
		return key
	}
	key.what, key.detail = f.Taint.Key, f.Reason
	if f.Kind == detect.BootstrapDeadlock {
		key.detail = f.Workload
	}
	return key
}

// groupBy keeps the order in which keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	positions := map[K]int{}
	for _, item := range items {
		at, ok := positions[key(item)]
		if !ok {
			at, groups = len(groups), append(groups, nil)
			positions[key(item)] = at
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}

func incidents(findings []*detect.Finding) []incident {
	var all []incident
	for _, group := range groupBy(findings, incidentKey) {
		all = append(all, group)
	}
	return all
}

// stories takes findings worst first, and keeps them so.
func stories(findings []*detect.Finding) []*story {
	shown := map[string]*detect.Finding{}
	for _, f := range findings {
		shown[f.ID] = f
	}
	aftermath := map[groupKey][]*detect.Finding{}
	told := slices.DeleteFunc(slices.Clone(findings), func(f *detect.Finding) bool {
		cause := shown[f.CausedBy]
		if cause != nil {
			aftermath[storyKey(cause)] = append(aftermath[storyKey(cause)], f)
		}
		return cause != nil
	})
	var all []*story
	for _, group := range groupBy(incidents(told), func(i incident) groupKey { return storyKey(i[0]) }) {
		all = append(all, &story{group, aftermath[storyKey(group[0][0])]})
	}
	return all
}

// distinct returns the non-empty values of a field, in order of first appearance.
func distinct(findings []*detect.Finding, field func(*detect.Finding) string) []string {
	var values []string
	for _, group := range groupBy(findings, field) {
		if value := field(group[0]); value != "" {
			values = append(values, value)
		}
	}
	return values
}

func nodeOf(f *detect.Finding) string { return f.Node }

func count(findings []*detect.Finding, match func(*detect.Finding) bool) int {
	n := 0
	for _, f := range findings {
		if match(f) {
			n++
		}
	}
	return n
}

func pointers(findings []detect.Finding) []*detect.Finding {
	list := make([]*detect.Finding, len(findings))
	for i := range findings {
		list[i] = &findings[i]
	}
	return list
}
