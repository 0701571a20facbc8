package detect

import (
	_ "embed"
	"slices"
	"strings"

	"taintobserver/timeline"
)

//go:embed catalogue.yaml
var builtinCatalogue []byte

// class says how long a taint should stay.
type class string

const (
	classBootstrap class = "bootstrap"
	classCondition class = "condition"
	classTransient class = "transient"
	classToggling  class = "toggling"
	classPermanent class = "permanent"
)

// entry describes the taints whose key matches Key.
type entry struct {
	Key   string `yaml:"key"`
	Class class  `yaml:"class"`
	// Removers are alternatives: any one of them lifts the taint.
	Removers []program `yaml:"removers"`
	// Needs are alternatives too, one of which must run before a remover acts.
	Needs      []program `yaml:"needs"`
	WaitsFor   string    `yaml:"waitsFor"`
	WaitReason string    `yaml:"waitReason"`
	// Continuous marks a startup taint that goes on and off with a check, all through a node's life.
	Continuous bool `yaml:"continuous"`
	// UntilReady marks a taint that is doing its job for as long as the node is not Ready.
	UntilReady bool `yaml:"untilReady"`
	// AgentInKey means that the key ends in /NAMESPACE.DAEMONSET, whose pod on the node the taint waits for.
	AgentInKey bool `yaml:"agentInKey"`
}

func (e *entry) untilReady() bool { return e != nil && e.UntilReady }

type program struct {
	Name      string   `yaml:"name"`
	Writers   []string `yaml:"writers"`
	Workloads []string `yaml:"workloads"`
	Scope     string   `yaml:"scope"`
}

const (
	scopeNode    = "node"
	scopeCluster = "cluster"
)

// catalogue is a list of entries with an index of those that name one key.
type catalogue struct {
	entries  []entry
	exact    map[string]*entry
	patterns []*entry
}

func newCatalogue(entries []entry) catalogue {
	c := catalogue{entries: entries, exact: map[string]*entry{}}
	for i := range entries {
		if e := &entries[i]; strings.Contains(e.Key, "*") {
			c.patterns = append(c.patterns, e)
		} else if c.exact[e.Key] == nil {
			c.exact[e.Key] = e
		}
	}
	return c
}

func (c catalogue) find(key string) *entry {
	if e := c.exact[key]; e != nil {
		return e
	}
	for _, e := range c.patterns {
		if matches(e.Key, key) {
			return e
		}
	}
	return nil
}

// removedBy is false for a nil entry.
func (e *entry) removedBy(w timeline.Writer) bool {
	return e != nil && slices.ContainsFunc(e.Removers, func(p program) bool {
		return slices.ContainsFunc(p.Writers, func(pattern string) bool { return matchesWriter(pattern, w) })
	})
}

func (e *entry) removerName() string {
	if e == nil {
		return ""
	}
	names := make([]string, len(e.Removers))
	for i, p := range e.Removers {
		names[i] = p.Name
	}
	return strings.Join(names, " or ")
}

func (p program) runsAs(w *timeline.Workload) bool {
	return slices.ContainsFunc(p.Workloads, func(pattern string) bool {
		return matches(pattern, w.Name) || strings.Contains(pattern, "/") && matches(pattern, w.Namespace+"/"+w.Name)
	})
}

func matchesWriter(pattern string, w timeline.Writer) bool {
	return w != timeline.Writer{} && (matches(pattern, w.User) || matches(pattern, w.Program) || pattern == w.Name())
}

// matches lets * stand for any text. path.Match would stop it at a slash, which keys and users hold.
func matches(pattern, text string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return head == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		var part string
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

// conditionEnded reports whether the node is known to be past what a condition taint stands for.
func conditionEnded(key string, d *timeline.NodeDetails) bool {
	if timeline.ConditionOf(key) == "Ready" {
		// The node controller trades one of these two taints for the other while the node is still down.
		return d.Condition("Ready") == "True"
	}
	wanted, known := d.CallsFor(key)
	return known && !wanted
}
