package api

import (
	"net/http"
	"slices"

	"taintobserver/detect"
	"taintobserver/internal/repair"
	"taintobserver/store"
	"taintobserver/timeline"
)

// repairs plans for each node that has an open finding, or for the named ones.
func (a *API) repairs(w http.ResponseWriter, r request) error {
	ctx, nodes := r.Context(), r.list("node")
	clusters, err := r.clusters()
	if err != nil {
		return err
	}
	if max(len(clusters), len(nodes)) > maxListed {
		return reject(http.StatusBadRequest, "a filter has over %d values", maxListed)
	}
	if len(nodes) == 0 {
		release, err := a.takeTurn(ctx)
		if err != nil {
			return err
		}
		defer release()
	}
	list := repair.List{Repairs: []repair.Repair{}}
	if list.Coverage, err = a.coverageOf(r, clusters); err != nil {
		return err
	}
	open, err := a.Store.Findings(ctx, store.FindingQuery{Clusters: clusters, Nodes: nodes, Statuses: []detect.Status{detect.Open}})
	if err != nil {
		return err
	}
	damaged := map[string][]string{}
	for i := range open {
		damaged[open[i].Cluster] = append(damaged[open[i].Cluster], open[i].Node)
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return node == open[i].Node })
	}
	if err := a.requireNodes(r, clusters, nodes); err != nil {
		return err
	}
	for name, nodes := range damaged {
		cluster, err := a.judged(ctx, name)
		if err != nil {
			return err
		}
		slices.Sort(nodes)
		for _, node := range slices.Compact(nodes) {
			verdict, err := cluster.verdict(ctx, node)
			if err != nil {
				return err
			}
			if plan := repair.Plan(cluster.vouchedFor(verdict), cluster.context); !plan.Empty() {
				list.Repairs = append(list.Repairs, plan)
			}
		}
	}
	repair.Sort(list.Repairs)
	return reply(w, list)
}

// vouchedFor ends a history before a write that removed a lasting taint and has yet to be judged. It may be one more
// lost update, which a repair would not know to undo. The patch then tests the older list, and fails.
func (c *judgedCluster) vouchedFor(v detect.Verdict) detect.Verdict {
	for _, h := range v.Histories {
		at := slices.IndexFunc(h.Steps, func(s timeline.Step) bool {
			return s.Time.After(c.watermark) && slices.ContainsFunc(s.Changes(), func(change timeline.Change) bool {
				return change.Op == timeline.Removed && c.context.Key(change.Taint.Key).Lasting
			})
		})
		if at >= 0 {
			h.Steps = h.Steps[:at]
		}
	}
	return v
}

// requireNodes keeps a mistyped name from reading as a healthy node.
func (a *API) requireNodes(r request, clusters, names []string) error {
	if len(names) == 0 {
		return nil
	}
	known := map[string]bool{}
	err := a.Store.Nodes(r.Context(), store.NodeQuery{Cluster: onlyOne(clusters), Names: names}, func(n store.Node) error {
		known[n.Name] = known[n.Name] || among(clusters, n.Cluster)
		return nil
	})
	if i := slices.IndexFunc(names, func(name string) bool { return !known[name] }); err == nil && i >= 0 {
		return a.unknownNode(r.Context(), onlyOne(clusters), names[i])
	}
	return err
}
