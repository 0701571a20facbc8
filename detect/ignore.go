package detect

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"taintobserver/timeline"
)

// ignoreRule marks the findings that match all of its set fields.
type ignoreRule struct {
	ID      string `yaml:"id"`
	Cluster string `yaml:"cluster"`
	Kind    Kind   `yaml:"kind"`
	Key     string `yaml:"key"`
	Writer  string `yaml:"writer"`
	Node    string `yaml:"node"`
	Reason  string `yaml:"reason"`
	Expires expiry `yaml:"expires"`
}

var wholeID = regexp.MustCompile(`^[0-9a-f]{12}$`)

// expiry is a date or an RFC 3339 time, quoted or not.
type expiry struct{ time.Time }

func (e *expiry) UnmarshalYAML(node *yaml.Node) error {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, node.Value); err == nil {
			e.Time = t
			return nil
		}
	}
	return fmt.Errorf("line %d: expires %q is neither YYYY-MM-DD nor an RFC 3339 time", node.Line, node.Value)
}

func (r ignoreRule) fault() string {
	switch {
	case r.Reason == "":
		return "an ignore rule needs a reason"
	case r.ID == "" && r.Cluster == "" && r.Kind == "" && r.Key == "" && r.Writer == "" && r.Node == "":
		return "an ignore rule needs an id, cluster, kind, key, writer or node"
	case r.ID != "" && !wholeID.MatchString(r.ID):
		return fmt.Sprintf("id %q is not the whole id of a finding: 12 digits of 0-9 and a-f", r.ID)
	case r.Kind != "" && !slices.Contains(Kinds(), r.Kind):
		return fmt.Sprintf("kind %q is not one of %v", r.Kind, Kinds())
	}
	return ""
}

func (r ignoreRule) covers(f *Finding) bool {
	fits := func(pattern, text string) bool { return pattern == "" || matches(pattern, text) }
	return fits(r.ID, f.ID) && fits(r.Cluster, f.Cluster) && fits(string(r.Kind), string(f.Kind)) && fits(r.Key, f.Taint.Key) && fits(r.Node, f.Node) &&
		(r.Writer == "" || f.Culprit != nil && matchesWriter(r.Writer, f.Culprit.writer()))
}

// writer returns the program that is to blame for the party's write.
func (p *Party) writer() timeline.Writer {
	if p.Webhook != "" {
		return timeline.WebhookWriter(p.Webhook)
	}
	return (&timeline.Actor{User: p.User, UserAgent: p.UserAgent}).Writer()
}

// Ignores returns the reason of the first ignore rule that covers a finding at a log time.
func (c *Config) Ignores(f *Finding, now time.Time) (reason string, ignored bool) {
	for _, rule := range c.ignores {
		if rule.covers(f) && (rule.Expires.IsZero() || rule.Expires.After(now)) {
			return rule.Reason, true
		}
	}
	return "", false
}

// applyIgnores goes by log time, like every rule.
func (j *judge) applyIgnores(f *Finding) {
	for _, rule := range j.config.ignores {
		if rule.covers(f) && (rule.Expires.IsZero() || !j.reached(rule.Expires.Time)) {
			f.Status, f.IgnoredBecause = Ignored, rule.Reason
			return
		}
	}
}
