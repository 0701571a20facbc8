//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"taintobserver/detect"
	"taintobserver/internal/present/report"
	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
	"taintobserver/test/testrig/kuberig"
	"taintobserver/test/testrig/serverig"
)

// tap passes webhook batches on, and keeps their events.
type tap struct {
	to     serverig.Endpoint
	mu     sync.Mutex
	events []auditrig.Event
}

func (p *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var list struct{ Items []json.RawMessage }
	body, err := io.ReadAll(r.Body)
	if err == nil {
		_, err = p.to.OK(http.MethodPost, r.URL.Path, body)
	}
	if err != nil || json.Unmarshal(body, &list) != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, item := range list.Items {
		p.events = append(p.events, item)
	}
}

func (p *tap) having(text string, wanted bool) []auditrig.Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.events), func(e auditrig.Event) bool { return bytes.Contains(e, []byte(text)) != wanted })
}

func startScheduler(t *testing.T, cluster *kuberig.Cluster) {
	kubeconfig := fmt.Sprintf(`{"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}],`+
		`"clusters":[{"name":"c","cluster":{"server":%q,"certificate-authority":%q}}],"users":[{"name":"u","user":{"token":%q}}]}`,
		cluster.URL, cluster.CA.CertFile, cluster.As("system:kube-scheduler").Token)
	testrig.StartProcess(t, testrig.Program(t, "kube-scheduler"), "--secure-port=0", "--kubeconfig="+testrig.WriteFile(t, "kubeconfig", kubeconfig))
}

func paging(findings []detect.Finding) (summaries []string) {
	for _, f := range findings {
		if f.Alerts() {
			summaries = append(summaries, f.Summary)
		}
	}
	return summaries
}

// Before Kubernetes 1.37, one apply with a YAML body makes the apiserver drop its whole batch. Here that batch holds
// the drainer's own removal of its taint, so that the labeller's next write seems to have erased it.
func TestALostBatchPagesNobody(t *testing.T) {
	t.Parallel()
	const (
		losses = 10
		// Writes that are this far apart are in different batches.
		apart      = 5300 * time.Millisecond
		drain, own = `{"key":"example.com/drain","effect":"NoSchedule"}`, `{"key":"example.com/own","effect":"PreferNoSchedule"}`
	)
	s := serve(t, t.TempDir())
	tapped := &tap{to: s.Endpoint}
	front := httptest.NewServer(tapped)
	t.Cleanup(front.Close)
	flags := append(auditFlags(t, []string{"--server", front.URL}), "--disable-admission-plugins=TaintNodesByCondition")
	cluster := kuberig.Start(t, []string{"drainer", "labeller", "system:kube-scheduler"}, flags...)
	startScheduler(t, cluster)

	call := func(user, method, path, contentType, body string) string {
		reply, err := cluster.As(user).OK(method, "/api/v1/nodes"+path, []byte(body), "Content-Type", contentType, "User-Agent", user+"/v1")
		testrig.Check(t, err)
		return decode[struct {
			Metadata struct{ ResourceVersion string }
		}](t, reply).Metadata.ResourceVersion
	}
	versions := map[int]string{}
	setTaints := func(user string, node int, taints ...string) {
		guard := ""
		if user == "drainer" {
			guard = fmt.Sprintf(`"metadata":{"resourceVersion":%q},`, versions[node])
		}
		patch := fmt.Sprintf(`{%s"spec":{"taints":[%s]}}`, guard, strings.Join(taints, ","))
		versions[node] = call(user, http.MethodPatch, fmt.Sprint("/n", node), "application/merge-patch+json", patch)
	}
	for node := range losses {
		call("admin", http.MethodPost, "", "application/json", fmt.Sprintf(`{"metadata":{"name":"n%d"}}`, node))
		setTaints("labeller", node, own)
		setTaints("labeller", node)
	}
	awaitTapped := func(text string) {
		s.Await(func() error {
			if len(tapped.having(text, true)) == 0 {
				return fmt.Errorf("no event has %s", text)
			}
			return nil
		})
	}
	awaitTapped(`"name":"kube-scheduler"`)

	random := rand.New(rand.NewPCG(12, 37))
	for node := range losses {
		setTaints("drainer", node, drain)
		time.Sleep(apart + time.Duration(random.IntN(2000))*time.Millisecond)
		setTaints("drainer", node)
		call("admin", http.MethodPatch, "/other?fieldManager=gitops", "application/apply-patch+yaml", "apiVersion: v1\nkind: Node\nmetadata:\n  name: other\n")
		time.Sleep(apart)
		setTaints("labeller", node, own)
		setTaints("drainer", node, own, drain)
		if paged := paging(s.Findings("").Findings); paged != nil {
			t.Fatalf("after %d lost batches: %q", node, paged)
		}
	}
	awaitTapped(`"resourceVersion":"` + versions[losses-1] + `"`)
	finished := time.Now()
	s.Await(func() error {
		if judged := serverig.GetJSON[report.Timeline](s.Endpoint, fmt.Sprintf("/api/v1/clusters/prod/nodes/n%d/timeline", losses-1)); judged.End.Before(finished) {
			return fmt.Errorf("judged up to %v", judged.End)
		}
		return nil
	})
	if served := s.Findings(""); paging(served.Findings) != nil || served.Coverage.Gaps == 0 || strings.Contains(s.Output(), `"confidence":"high"`) {
		t.Errorf("the server knows of %d gaps, and pages %q:\n%s", served.Coverage.Gaps, paging(served.Findings), s.Output())
	}

	replay := func(events []auditrig.Event) report.Report {
		return decode[report.Report](t, run(t, binary(t), "replay", "--output", "json", testrig.WriteFile(t, "audit.log", string(auditrig.Lines(events...)))))
	}
	if replayed := replay(tapped.having("", true)); paging(replayed.Findings) != nil || replayed.Coverage.Gaps == 0 {
		t.Errorf("replay knows of %d gaps, and pages %q", replayed.Coverage.Gaps, paging(replayed.Findings))
	}
	// A batch can end between the removal and the apply, which follows within milliseconds.
	misled := paging(replay(tapped.having(`"resource":"leases"`, false)).Findings)
	if t.Logf("without the leases, %d of %d losses page", len(misled), losses); len(misled) < losses-1 {
		t.Errorf("the losses were not reproduced; without the leases only these page: %q", misled)
	}
}

func TestLeaseGapsInAnyOrderAndAcrossRestarts(t *testing.T) {
	t.Parallel()
	start, data := time.Now().Add(-10*time.Minute), t.TempDir()
	var renewals []auditrig.Event
	for number := range 120 {
		renewals = append(renewals, auditrig.Renewal(start.Add(2*time.Second*time.Duration(number)), number))
	}
	batches := slices.Collect(slices.Chunk(renewals, 3))
	lost := batches[20]
	batches = slices.Delete(batches, 20, 21)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })

	s := serve(t, data)
	restart := func() {
		s.Crash()
		s = serve(t, data)
	}
	awaitGaps := func(want int64) {
		t.Helper()
		s.WaitJudged()
		s.Await(func() error {
			if got := s.Findings("").Coverage.Gaps; got != want {
				return fmt.Errorf("%d gaps, want %d", got, want)
			}
			return nil
		})
	}
	for i, batch := range append(batches, batches[0]) {
		if s.Post("/audit", auditrig.List(batch...)); i == len(batches)/2 {
			s.WaitJudged()
			restart()
		}
	}
	awaitGaps(1)
	restart()
	awaitGaps(1)
	s.Post("/audit", auditrig.List(lost...))
	awaitGaps(0)
}
