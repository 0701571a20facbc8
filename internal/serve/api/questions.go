package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"taintobserver/detect"
	"taintobserver/internal/ask"
	"taintobserver/internal/present/phrase"
	"taintobserver/store"
)

const (
	maxChanges = 200_000
	maxPods    = 50
	// clockLead is how long before its time stamp an event may have arrived.
	clockLead = 10 * time.Minute
)

// archive covers the clusters that the request asks for and may see. With nodes, it leaves out clusters that have none of them.
func (a *API) archive(r request, nodes ...string) (*ask.Archive, error) {
	asked, err := r.clusters()
	if err != nil {
		return nil, err
	}
	archive := &ask.Archive{MostChanges: maxChanges}
	if archive.Coverage, err = a.coverageOf(r, asked); err != nil {
		return nil, err
	}
	var names []string
	for name := range archive.Coverage.Clusters {
		names = append(names, name)
	}
	for _, name := range asked {
		if !slices.Contains(names, name) {
			return nil, reject(http.StatusNotFound, "nothing is known of a cluster %s", name)
		}
	}
	if len(nodes) > 0 && len(names) > 1 {
		var having []string
		err := a.Store.Nodes(r.Context(), store.NodeQuery{Names: nodes}, func(n store.Node) error {
			if among(asked, n.Cluster) {
				having = append(having, n.Cluster)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if len(having) > 0 {
			names = having
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		judged, err := a.judged(r.Context(), name)
		if err != nil {
			return nil, err
		}
		archive.Clusters = append(archive.Clusters, &ask.Cluster{Name: name, Now: judged.watermark, Context: judged.context, Names: judged.nodeNames, Verdicts: judged.verdicts})
	}
	return archive, nil
}

func (c *judgedCluster) verdicts(ctx context.Context, nodes []string, visit func(string, detect.Verdict)) error {
	for _, node := range nodes {
		if node == "" {
			continue
		}
		verdict, err := c.verdict(ctx, node)
		if err != nil {
			return err
		}
		visit(node, verdict)
	}
	return nil
}

// nodeNames includes the deleted nodes that the context has forgotten and, for all time, the quiet ones whose facts have expired.
func (c *judgedCluster) nodeNames(ctx context.Context, after time.Time) ([]string, error) {
	if !after.IsZero() {
		return c.api.Store.NodeNames(ctx, c.name, after.Add(-clockLead))
	}
	names, err := c.api.Store.NodeNames(ctx, c.name, after)
	for _, n := range c.context.Nodes() {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func answer[T any](w http.ResponseWriter, document T, err error) error {
	if refusal, ok := errors.AsType[*ask.Refusal](err); ok {
		status := map[ask.Fault]int{ask.Unknown: http.StatusNotFound, ask.Ambiguous: http.StatusConflict, ask.TooBroad: http.StatusBadRequest}
		return reject(status[refusal.Fault], "%v", refusal)
	} else if err != nil {
		return err
	}
	return reply(w, document)
}

func (a *API) why(w http.ResponseWriter, r request) error {
	pod, node := r.URL.Query().Get("pod"), r.URL.Query().Get("node")
	at, err := r.instant("at", a.Engine.Now())
	switch {
	case err != nil:
		return reject(http.StatusBadRequest, "%v", err)
	case (pod == "") == (node == ""), pod != "" && !at.IsZero():
		return reject(http.StatusBadRequest, "give pod=NAMESPACE/NAME, or node=NAME with an optional at=TIME")
	case pod != "":
		archive, err := a.archive(r)
		if err != nil {
			return err
		}
		why, err := archive.WhyPod(r.Context(), pod)
		return answer(w, why, err)
	}
	archive, err := a.archive(r, node)
	if err != nil {
		return err
	}
	why, err := archive.WhyNode(r.Context(), node, at)
	return answer(w, why, err)
}

func (a *API) pods(w http.ResponseWriter, r request) error {
	archive, err := a.archive(r)
	if err != nil {
		return err
	}
	return reply(w, archive.Pods(r.URL.Query().Get("q"), maxPods))
}

// throughAllNodes answers a question that reads every node's history, one such request at a time.
func throughAllNodes[T any](question func(*ask.Archive, context.Context, ask.Filter) (T, error)) func(*API, http.ResponseWriter, request) error {
	return func(a *API, w http.ResponseWriter, r request) error {
		f := ask.Filter{Nodes: r.list("node"), Taints: r.list("taint"), Writers: r.list("writer")}
		var errs [2]error
		f.Since, errs[0] = r.instant("since", a.Engine.Now())
		f.Until, errs[1] = r.instant("until", a.Engine.Now())
		if err := cmp.Or(errs[:]...); err != nil {
			return reject(http.StatusBadRequest, "%v", err)
		}
		if max(len(f.Nodes), len(f.Taints), len(f.Writers)) > maxListed {
			return reject(http.StatusBadRequest, "a filter has over %s values", phrase.Number(maxListed))
		}
		release, err := a.takeTurn(r.Context())
		if err != nil {
			return err
		}
		defer release()
		archive, err := a.archive(r, f.Nodes...)
		if err != nil {
			return err
		}
		document, err := question(archive, r.Context(), f)
		return answer(w, document, err)
	}
}

func allTaints(archive *ask.Archive, ctx context.Context, _ ask.Filter) (ask.Taints, error) {
	return archive.Taints(ctx)
}
