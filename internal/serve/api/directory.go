package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"taintobserver/internal/present/report"
	"taintobserver/internal/serve/live"
	"taintobserver/store"
)

// Clusters is the reply of /api/v1/clusters.
type Clusters struct {
	Clusters []report.ClusterWarnings `json:"clusters"`
}

// Nodes is the reply of /api/v1/nodes.
type Nodes struct {
	Nodes []NodeName `json:"nodes"`
	// More is set if the list was cut.
	More bool `json:"more,omitempty"`
}

// NodeName names a node.
type NodeName struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node"`
}

// listClusters gives each cluster the warnings that it would have on its own.
func (a *API) listClusters(w http.ResponseWriter, r request) error {
	clusters, err := r.clusters()
	if err != nil {
		return err
	}
	status, err := a.streamStatus(r, clusters)
	if err != nil {
		return err
	}
	list := Clusters{Clusters: []report.ClusterWarnings{}}
	for _, c := range status.Clusters {
		alone := status
		alone.Clusters, alone.Problems = []live.ClusterStatus{c}, nil
		list.Clusters = append(list.Clusters, report.ClusterWarnings{Name: c.Name, Warnings: coverageOfStream(&alone).Warnings})
	}
	return reply(w, list)
}

// listNodes finds nodes by a part of the name. Short names come first, so that an exact match is never cut.
func (a *API) listNodes(w http.ResponseWriter, r request) error {
	clusters, err := r.clusters()
	if err != nil {
		return err
	}
	list, part := Nodes{Nodes: []NodeName{}}, strings.ToLower(r.URL.Query().Get("q"))
	err = a.Store.Nodes(r.Context(), store.NodeQuery{Cluster: onlyOne(clusters)}, func(n store.Node) error {
		if n.Name != "" && among(clusters, n.Cluster) && strings.Contains(strings.ToLower(n.Name), part) {
			list.Nodes = append(list.Nodes, NodeName{n.Cluster, n.Name})
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(list.Nodes, func(a, b NodeName) int {
		return cmp.Or(cmp.Compare(len(a.Node), len(b.Node)), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Cluster, b.Cluster))
	})
	list.Nodes, list.More = list.Nodes[:min(len(list.Nodes), maxLimit)], len(list.Nodes) > maxLimit
	return reply(w, list)
}

// onlyOne returns the name for a query that takes one cluster, or "" for all.
func onlyOne(clusters []string) string {
	if len(clusters) == 1 {
		return clusters[0]
	}
	return ""
}
