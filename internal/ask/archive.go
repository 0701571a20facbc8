package ask

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"taintobserver/detect"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/report"
	"taintobserver/internal/replay"
)

// Archive is what a question is put to. It keeps what it has looked up, so it is for one goroutine, and for logs that no longer change.
type Archive struct {
	Clusters []*Cluster
	Coverage report.Coverage
	// MostChanges, if set, is the longest list that Changes returns. A longer one is refused.
	MostChanges int
}

// Cluster is one cluster's log, from files or in a server's store.
type Cluster struct {
	Name string
	// Now is the log time up to which the cluster has been judged.
	Now     time.Time
	Context *detect.Cluster
	// Names lists the nodes that may have facts after a time. It is for a store that holds more nodes than Context. It may be nil.
	Names func(ctx context.Context, after time.Time) ([]string, error)
	// Verdicts calls visit for each of the nodes, in any order and one call at a time.
	Verdicts func(ctx context.Context, nodes []string, visit func(node string, v detect.Verdict)) error

	summaries []detect.NodeSummary
	pods      *podIndex
	loaded    map[string]detect.Verdict
	peers     map[string]*peers
	// surveys are those of the latest state, by placement.
	surveys map[string]survey
	// daemonSets are those that exist at daemonSetsAt.
	daemonSets   []daemonSet
	daemonSetsAt time.Time
}

// FromReplay covers one cluster of a replay or, if it has none of that name, all.
func FromReplay(result *replay.Result, cluster string) *Archive {
	a := &Archive{Coverage: result.Report.Coverage}
	for _, log := range result.Logs {
		if log.Name == cluster || result.Log(cluster) == nil {
			a.Clusters = append(a.Clusters, &Cluster{Name: log.Name, Now: log.Counts.Last, Context: result.Context(log.Name),
				Verdicts: func(ctx context.Context, nodes []string, visit func(string, detect.Verdict)) error {
					return result.Verdicts(ctx, log.Name, nodes, visit)
				}})
		}
	}
	return a
}

// Refusal is a question that cannot be answered as it was put.
type Refusal struct {
	Fault   Fault
	Message string
}

// Fault is what is wrong with a question.
type Fault int

// The faults.
const (
	Unknown Fault = iota
	Ambiguous
	TooBroad
)

func (r *Refusal) Error() string { return r.Message }

// longestName is Kubernetes' limit for a namespace and a name. It bounds the search for near matches.
const longestName = 63 + 1 + 253

func unknown(what, name string, candidates []string) *Refusal {
	name = name[:min(len(name), longestName)]
	message := fmt.Sprintf("the log has no %s %q", what, name)
	slices.Sort(candidates)
	if near := phrase.Near(name, slices.Compact(candidates)); len(near) > 0 {
		message += "; did you mean " + strings.Join(near, ", ") + "?"
	}
	return &Refusal{Unknown, message}
}

func inSeveralClusters(name string, clusters []string) *Refusal {
	return &Refusal{Ambiguous, fmt.Sprintf("%q is in the clusters %s; choose one with --cluster", name, phrase.List(clusters, namesShown))}
}

// namesShown bounds a list in a sentence.
const namesShown = 5

func (c *Cluster) nodes() []detect.NodeSummary {
	if c.summaries == nil {
		c.summaries = c.Context.Nodes()
	}
	return c.summaries
}

func (c *Cluster) nodeNames(ctx context.Context, after time.Time) ([]string, error) {
	if c.Names != nil {
		return c.Names(ctx, after)
	}
	names := make([]string, len(c.nodes()))
	for i, n := range c.nodes() {
		names[i] = n.Name
	}
	return names, nil
}

// mostLoaded bounds the histories that one answer reads, and so its cost on a large cluster.
const mostLoaded = 50

// load returns the verdicts of a few nodes, among others.
func (c *Cluster) load(ctx context.Context, nodes ...string) (map[string]detect.Verdict, error) {
	if c.loaded == nil || len(c.loaded) > 4*mostLoaded {
		c.loaded = map[string]detect.Verdict{}
	}
	missing := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { _, ok := c.loaded[node]; return ok })
	if len(missing) == 0 {
		return c.loaded, nil
	}
	return c.loaded, c.Verdicts(ctx, missing, func(node string, v detect.Verdict) { c.loaded[node] = v })
}

// Keys returns every taint key that a node has had, sorted.
func (a *Archive) Keys() []string {
	seen := map[string]bool{}
	var keys []string
	for _, c := range a.Clusters {
		for _, n := range c.nodes() {
			for _, use := range n.Keys {
				if !seen[use.Key] {
					seen[use.Key], keys = true, append(keys, use.Key)
				}
			}
		}
	}
	slices.Sort(keys)
	return keys
}
