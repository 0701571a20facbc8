package api

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"taintobserver/detect"
	"taintobserver/internal/present/witness"
	"taintobserver/store"
	"taintobserver/timeline"
)

const (
	// maxPeers bounds the nodes that are loaded to show what the culprit usually does.
	maxPeers = 255
	// maxWitnesses bounds the memory of those that are being made. They hold up no other kind of request.
	maxWitnesses = 8
)

func (a *API) witness(w http.ResponseWriter, r request) error {
	anonymize, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("anonymize"), "false"))
	if err != nil {
		return reject(http.StatusBadRequest, "anonymize: want true or false")
	}
	f, err := a.lookUp(r)
	if err != nil {
		return err
	}
	if f.Status == detect.Withdrawn || f.Status == detect.Superseded {
		return reject(http.StatusGone, "finding %s was %s, so no events prove it", f.ID, f.Status)
	}
	release, err := take(r.Context(), a.witnesses)
	if err != nil {
		return err
	}
	defer release()
	source := &storedSource{api: a, ctx: r.Context(), finding: f}
	judged, err := source.choosePeers()
	if err != nil {
		return err
	}
	if f.Kind.Rule().EndsQuiet {
		if err := a.recount(r.Context(), f); err != nil {
			return err
		}
	}
	proof, err := witness.Select(r.Context(), f.Finding, source, a.Engine.Config(), judged)
	if err != nil {
		return cmp.Or(source.err, reject(http.StatusGone, "%v", err))
	}
	var events bytes.Buffer
	if err := proof.Write(&events, anonymize); err != nil {
		return reject(http.StatusUnprocessableEntity, "%v", err)
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	_, _ = events.WriteTo(w) // It fails only if the client has gone.
	return nil
}

// recount brings an episode up to the facts that are stored. The count of a frozen one has stood still.
func (a *API) recount(ctx context.Context, f *store.Finding) error {
	cluster, err := a.judged(ctx, f.Cluster)
	if err != nil {
		return err
	}
	facts, err := a.factsOf(ctx, f.Cluster, f.Node)
	for _, made := range cluster.judge(facts).Findings {
		if made.ID == f.ID {
			f.Finding = made
		}
	}
	return err
}

// storedSource gives a witness the facts from the look-back before a finding on.
type storedSource struct {
	api     *API
	ctx     context.Context
	finding *store.Finding
	peers   []string
	// err is the store's last error, as against a finding that cannot be shown again.
	err error
}

// choosePeers prefers nodes that the culprit wrote to, and then those last heard of soonest after. It returns the cluster's watermark.
func (s *storedSource) choosePeers() (watermark time.Time, err error) {
	type peer struct {
		name      string
		unrelated int
		distance  time.Duration
	}
	f := s.finding
	var peers []peer
	err = s.api.Store.Nodes(s.ctx, store.NodeQuery{Cluster: f.Cluster}, func(n store.Node) error {
		if n.Judged.After(watermark) {
			watermark = n.Judged
		}
		p := peer{n.Name, 1, n.Heard.Sub(f.Time).Abs()}
		if slices.ContainsFunc(n.Writers, func(w detect.WriterStats) bool { return f.Culprit != nil && w.Writer == f.Culprit.Writer }) {
			p.unrelated = 0
		}
		if n.Name != "" && n.Name != f.Node {
			peers = append(peers, p)
		}
		return nil
	})
	slices.SortFunc(peers, func(a, b peer) int { return cmp.Or(a.unrelated-b.unrelated, cmp.Compare(a.distance, b.distance)) })
	for _, p := range peers[:min(len(peers), maxPeers)] {
		s.peers = append(s.peers, p.name)
	}
	return watermark, err
}

func (s *storedSource) Nodes() []string { return s.peers }

func (s *storedSource) SharedFacts() ([]*timeline.Fact, error) { return s.NodeFacts("") }

func (s *storedSource) NodeFacts(node string) ([]*timeline.Fact, error) {
	facts, err := s.api.factsOf(s.ctx, s.finding.Cluster, node)
	if s.err = err; node == s.finding.Node {
		return timeline.Distinct(slices.Concat(facts, s.finding.Cited)), err
	}
	return slices.DeleteFunc(facts, func(f *timeline.Fact) bool {
		return f.Workload == nil && f.Rule == nil && f.Completed.Sub(s.finding.Time).Abs() > detect.LookBack
	}), err
}
