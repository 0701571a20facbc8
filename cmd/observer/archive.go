package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"taintobserver/detect"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/report"
	"taintobserver/internal/present/witness"
	"taintobserver/internal/repair"
	"taintobserver/internal/replay"
)

// archive answers the timeline, repair and explain commands: from replayed files, or from a running server.
type archive interface {
	Timeline(ctx context.Context, cluster, node string) (report.Timeline, error)
	Finding(ctx context.Context, idOrPrefix string) (detect.Finding, error)
	Repairs(ctx context.Context, cluster string, nodes []string) (repair.List, error)
	Witness(ctx context.Context, id string, anonymize bool, w io.Writer) error
}

// replayed is the archive of files.
type replayed struct{ result *replay.Result }

func (r replayed) Timeline(_ context.Context, cluster, node string) (report.Timeline, error) {
	clusters := r.result.ClustersWith(node)
	for _, name := range clusters {
		if name == cluster || len(clusters) == 1 && r.result.Log(cluster) == nil {
			return r.result.Timeline(name, node), nil
		}
	}
	if len(clusters) == 0 {
		return report.Timeline{}, unknownNode(r.result, node)
	}
	return report.Timeline{}, fmt.Errorf("node %q is in %s; choose with --cluster", node, phrase.List(clusters, len(clusters)))
}

func (r replayed) Finding(_ context.Context, prefix string) (detect.Finding, error) {
	var ids, matches []string
	byID := map[string]*detect.Finding{}
	for i := range r.result.Report.Findings {
		f := &r.result.Report.Findings[i]
		if ids, byID[f.ID] = append(ids, f.ID), f; strings.HasPrefix(f.ID, prefix) {
			matches = append(matches, f.ID)
		}
	}
	if len(matches) == 1 {
		return *byID[matches[0]], nil
	}
	message := fmt.Sprintf("no finding has the id %q", prefix)
	if len(matches) > 1 {
		message = fmt.Sprintf("%d findings have an id that begins with %q", len(matches), prefix)
	}
	near := phrase.Near(prefix, ids)
	if len(near) == 0 {
		return detect.Finding{}, fmt.Errorf("%s among the %s in these logs; ids depend on the cluster's name, so give the same --cluster, --config and --snapshot as before",
			message, phrase.Number(len(ids)))
	}
	for i, id := range near {
		near[i] = fmt.Sprintf("  %s  %s of %s on %s", id, byID[id].Kind, byID[id].Taint.ID(), byID[id].Node)
	}
	return detect.Finding{}, fmt.Errorf("%s; near matches:\n%s", message, strings.Join(near, "\n"))
}

func (r replayed) Witness(ctx context.Context, id string, anonymize bool, w io.Writer) error {
	f, err := r.Finding(ctx, id)
	if err != nil {
		return err
	}
	log := r.result.Log(f.Cluster)
	proof, err := witness.Select(ctx, f, witness.LogSource{Log: log}, r.result.Config, log.Counts.Last)
	if err != nil {
		return err
	}
	return proof.Write(w, anonymize)
}
