// Package api serves findings, timelines and the stream's state under /api/v1.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/klauspost/compress/gzhttp"

	"taintobserver/internal/ask"
	"taintobserver/internal/serve/auth"
	"taintobserver/internal/serve/live"
	"taintobserver/store"
)

// API answers from the store, so any replica gives the same answers.
type API struct {
	Store  store.Store
	Engine *live.Engine
	// Authorize is auth.Policy.Check.
	Authorize func(r *http.Request, right auth.Right, cluster string) (auth.Caller, error)
	// Intake reports on recent requests to /audit.
	Intake       func() Intake
	OnStoreError func(error)

	turn, witnesses, snapshots chan struct{}
}

// Failure is the body of any reply but 200.
type Failure struct {
	Error string `json:"error"`
}

// request is an authorized request.
type request struct {
	*http.Request
	caller auth.Caller
}

// rejection is an error that is the caller's to put right. Any other is the store's.
type rejection struct {
	status  int
	message string
}

func (r *rejection) Error() string { return r.message }

func reject(status int, format string, args ...any) error {
	return &rejection{status, fmt.Sprintf(format, args...)}
}

// route is one method and path, with the right that it needs and the parameters that it takes.
type route struct {
	pattern    string
	right      auth.Right
	handle     func(*API, http.ResponseWriter, request) error
	parameters []string
}

var routes = []route{
	{"GET /api/v1/findings", auth.Read, (*API).findings, []string{"cluster", "node", "kind", "status", "minSeverity", "minConfidence", "since", "until", "limit", "next"}},
	{"GET /api/v1/findings/{id}", auth.Read, (*API).finding, nil},
	{"GET /api/v1/findings/{id}/witness", auth.Read, (*API).witness, []string{"anonymize"}},
	{"POST /api/v1/findings/{id}/ack", auth.Ack, (*API).acknowledge, nil},
	{"DELETE /api/v1/findings/{id}/ack", auth.Ack, (*API).unacknowledge, nil},
	{"GET /api/v1/clusters/{cluster}/nodes/{node}/timeline", auth.Read, (*API).timeline, nil},
	{"GET /api/v1/nodes/{node}/timeline", auth.Read, (*API).timeline, nil},
	{"POST /api/v1/clusters/{cluster}/snapshot", auth.Send, (*API).snapshot, []string{"at"}},
	{"GET /api/v1/clusters", auth.Read, (*API).listClusters, nil},
	{"GET /api/v1/nodes", auth.Read, (*API).listNodes, []string{"cluster", "q"}},
	{"GET /api/v1/repairs", auth.Read, (*API).repairs, []string{"cluster", "node"}},
	{"GET /api/v1/writers", auth.Read, (*API).writers, []string{"cluster", "taint", "since", "until"}},
	{"GET /api/v1/why", auth.Read, (*API).why, []string{"cluster", "pod", "node", "at"}},
	{"GET /api/v1/pods", auth.Read, (*API).pods, []string{"cluster", "q"}},
	{"GET /api/v1/changes", auth.Read, throughAllNodes((*ask.Archive).Changes), []string{"cluster", "node", "taint", "writer", "since", "until"}},
	{"GET /api/v1/taints", auth.Read, throughAllNodes(allTaints), []string{"cluster"}},
	{"GET /api/v1/coverage", auth.Read, (*API).coverage, []string{"cluster"}},
	{"GET /api/v1/status", auth.Read, (*API).status, nil},
}

// Register adds the routes.
func (a *API) Register(mux *http.ServeMux) {
	a.turn, a.witnesses, a.snapshots = make(chan struct{}, 1), make(chan struct{}, maxWitnesses), make(chan struct{}, maxSnapshots)
	for _, route := range routes {
		mux.Handle(route.pattern, gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			caller, err := a.Authorize(r, route.right, r.PathValue("cluster"))
			for name := range r.URL.Query() {
				if err == nil && !slices.Contains(route.parameters, name) {
					err = reject(http.StatusBadRequest, "unknown parameter %q; this route takes %q", name, route.parameters)
				}
			}
			if err == nil {
				err = route.handle(a, w, request{r, caller})
			}
			if err != nil && r.Context().Err() == nil {
				a.fail(w, err)
			}
		})))
	}
	mux.HandleFunc("GET /api/", func(w http.ResponseWriter, r *http.Request) {
		a.fail(w, reject(http.StatusNotFound, "no route for GET %s", r.URL.Path))
	})
}

// takeTurn lets in one at a time of the requests that need much memory.
func (a *API) takeTurn(ctx context.Context) (release func(), err error) { return take(ctx, a.turn) }

func take(ctx context.Context, places chan struct{}) (release func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (a *API) fail(w http.ResponseWriter, err error) {
	if r, ok := errors.AsType[*rejection](err); ok {
		Fail(w, r.status, err)
	} else if denial := auth.AsDenial(err); denial != nil {
		Fail(w, denial.Status, err)
	} else {
		a.OnStoreError(err)
		Fail(w, http.StatusServiceUnavailable, fmt.Errorf("the store is unavailable: %w", err))
	}
}

// Fail writes a Failure.
func Fail(w http.ResponseWriter, status int, err error) {
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "2")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(Failure{err.Error()})
}

func reply(w http.ResponseWriter, body any) error {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
	return nil
}

// clusters returns those that the request asks for and may see. None means all.
func (r request) clusters() ([]string, error) {
	asked := r.list("cluster")
	if r.caller.Cluster == "" {
		return asked, nil
	}
	if slices.ContainsFunc(asked, func(name string) bool { return name != r.caller.Cluster }) {
		return nil, reject(http.StatusForbidden, "%s is tied to the cluster %s", r.caller.Name, r.caller.Cluster)
	}
	return []string{r.caller.Cluster}, nil
}

func among(clusters []string, name string) bool {
	return len(clusters) == 0 || slices.Contains(clusters, name)
}
