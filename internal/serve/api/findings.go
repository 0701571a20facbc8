package api

import (
	"context"
	"net/http"
	"strings"

	"taintobserver/detect"
	"taintobserver/internal/present/report"
	"taintobserver/store"
)

const maxSuggestions = 5

// findings cuts pages by time, which keeps them stable, and sorts each worst first.
func (a *API) findings(w http.ResponseWriter, r request) error {
	query, err := r.findingQuery(a.Engine.Now())
	if err != nil {
		return err
	}
	// Coverage is read first, so that it never vouches for more than the findings show.
	var page report.Report
	if page.Coverage, err = a.coverageOf(r, query.Clusters); err != nil {
		return err
	}
	query.Limit++
	found, err := a.Store.Findings(r.Context(), query)
	if err != nil {
		return err
	}
	if len(found) == query.Limit {
		found = found[:len(found)-1]
		page.Next = pageAfter(&found[len(found)-1])
	}
	page.Findings = worstFirst(found)
	return reply(w, page)
}

func worstFirst(stored []store.Finding) []detect.Finding {
	findings := make([]detect.Finding, len(stored))
	for i := range stored {
		findings[i] = stored[i].Finding
	}
	detect.Sort(findings)
	return findings
}

func (a *API) finding(w http.ResponseWriter, r request) error {
	f, err := a.lookUp(r)
	if err != nil {
		return err
	}
	return reply(w, f.Finding)
}

// lookUp takes an ID, or the start of one.
func (a *API) lookUp(r request) (*store.Finding, error) {
	clusters, err := r.clusters()
	if err != nil {
		return nil, err
	}
	id := strings.ToLower(r.PathValue("id"))
	query := store.FindingQuery{Clusters: clusters, IDPrefix: id, Limit: maxSuggestions, WithCited: true}
	found, err := a.Store.Findings(r.Context(), query)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 1:
		return &found[0], nil
	case len(found) > 1:
		return nil, reject(http.StatusConflict, "several findings begin with %s:%s", id, listOf(found))
	}
	if found, err = a.nearMatches(r.Context(), query); err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, reject(http.StatusNotFound, "no finding has the id %s", id)
	}
	return nil, reject(http.StatusNotFound, "no finding has the id %s; the nearest are:%s", id, listOf(found))
}

func (a *API) nearMatches(ctx context.Context, query store.FindingQuery) ([]store.Finding, error) {
	id := query.IDPrefix
	for _, length := range []int{8, 4, 2} {
		if length >= len(id) {
			continue
		}
		query.IDPrefix = id[:length]
		if found, err := a.Store.Findings(ctx, query); err != nil || len(found) > 0 {
			return found, err
		}
	}
	return nil, nil
}

func listOf(findings []store.Finding) string {
	var list strings.Builder
	for _, f := range findings {
		list.WriteString("\n  " + f.ID + "  " + string(f.Kind) + " on " + f.Node)
	}
	return list.String()
}
