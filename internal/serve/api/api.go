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

	turn chan struct{}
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

// Register adds the routes.
func (a *API) Register(mux *http.ServeMux) {
	a.turn = make(chan struct{}, 1)
	route := func(pattern string, right auth.Right, handle func(http.ResponseWriter, request) error, parameters ...string) {
		mux.Handle(pattern, gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			caller, err := a.Authorize(r, right, r.PathValue("cluster"))
			for name := range r.URL.Query() {
				if err == nil && !slices.Contains(parameters, name) {
					err = reject(http.StatusBadRequest, "unknown parameter %q; this route takes %q", name, parameters)
				}
			}
			if err == nil {
				err = handle(w, request{r, caller})
			}
			if err != nil && r.Context().Err() == nil {
				a.fail(w, err)
			}
		})))
	}
	route("GET /api/v1/findings", auth.Read, a.findings, "cluster", "node", "kind", "status", "minSeverity", "minConfidence", "since", "until", "limit", "next")
	route("GET /api/v1/findings/{id}", auth.Read, a.finding)
	route("GET /api/v1/findings/{id}/witness", auth.Read, a.witness, "anonymize")
	route("GET /api/v1/clusters/{cluster}/nodes/{node}/timeline", auth.Read, a.timeline)
	route("GET /api/v1/nodes/{node}/timeline", auth.Read, a.timeline)
	route("POST /api/v1/clusters/{cluster}/snapshot", auth.Send, a.snapshot, "at")
	route("GET /api/v1/writers", auth.Read, a.writers, "cluster")
	route("GET /api/v1/coverage", auth.Read, a.coverage, "cluster")
	route("GET /api/v1/status", auth.Read, a.status)
	mux.HandleFunc("GET /api/", func(w http.ResponseWriter, r *http.Request) {
		a.fail(w, reject(http.StatusNotFound, "no route for GET %s", r.URL.Path))
	})
}

// takeTurn lets in one at a time of the requests that need much memory.
func (a *API) takeTurn(ctx context.Context) (release func(), err error) {
	select {
	case a.turn <- struct{}{}:
		return func() { <-a.turn }, nil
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
