package api

import (
	"context"
	"time"

	"taintobserver/detect"
	"taintobserver/store"
	"taintobserver/timeline"
)

// judgedCluster is a cluster as its judge sees it.
type judgedCluster struct {
	api  *API
	name string
	// context may be the judge's own. Read it, and do not teach it.
	context *detect.Cluster
	// watermark is the log time up to which the cluster has been judged.
	watermark time.Time
	// judge gives a node's verdict in that context.
	judge func([]*timeline.Fact) detect.Verdict
}

func (a *API) judged(ctx context.Context, cluster string) (*judgedCluster, error) {
	known, err := a.Engine.Context(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return &judgedCluster{a, cluster, known.Cluster, known.Watermark, known.Verdict}, nil
}

// verdict builds a node's histories from all its stored facts. The findings are the stored ones that stand.
func (c *judgedCluster) verdict(ctx context.Context, node string) (detect.Verdict, error) {
	facts, err := c.api.factsOf(ctx, c.name, node)
	if err != nil {
		return detect.Verdict{}, err
	}
	findings, err := c.api.Store.Findings(ctx, store.FindingQuery{Clusters: []string{c.name}, Nodes: []string{node}, Statuses: standing})
	if err != nil {
		return detect.Verdict{}, err
	}
	verdict := c.judge(facts)
	verdict.Findings = worstFirst(findings)
	return verdict, nil
}
