//go:build unix

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/kuberig"
	"taintobserver/test/testrig/serverig"
)

type alert struct{ Labels, Annotations map[string]string }

// pager records what Alertmanager sends to the on-call receiver.
type pager struct {
	// manager is the URL of Alertmanager.
	manager string

	mu    sync.Mutex
	pages [][]alert
	// messages are what the example's template made of them.
	messages []string
}

func (p *pager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var notification struct {
		Alerts      []alert
		Channel     string
		Attachments []struct{ Title, Text string }
	}
	if json.NewDecoder(r.Body).Decode(&notification) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.URL.Path == "/on-call" {
		p.pages = append(p.pages, notification.Alerts)
	} else if notification.Channel == "#on-call" {
		p.messages = append(p.messages, fmt.Sprint(notification.Attachments))
	}
	fmt.Fprint(w, "ok")
}

func (p *pager) firstMessage(t *testing.T) (text string) {
	testrig.Eventually(t, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.messages) == 0 {
			return errors.New("no message has come")
		}
		text = p.messages[0]
		return nil
	})
	return text
}

func (p *pager) received() [][]alert {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pages
}

// startAlerting runs Prometheus with the shipped rules, and Alertmanager with the example route.
func startAlerting(t *testing.T, target, caFile, token string) (*pager, serverig.Endpoint) {
	prometheus, alertmanager := testrig.Program(t, "prometheus"), testrig.Program(t, "prometheus-alertmanager", "alertmanager")
	p := &pager{}
	receiver := httptest.NewServer(p)
	t.Cleanup(receiver.Close)
	example, err := os.ReadFile(testrig.Path("deploy", "prometheus", "alertmanager.yaml"))
	testrig.Check(t, err)
	route := strings.NewReplacer("http://127.0.0.1:5001", receiver.URL, "group_wait: 30s", "group_wait: 3s", "group_interval: 10m", "group_interval: 1s", "group_interval: 1m", "group_interval: 1s").Replace(string(example))
	managerAddress, prometheusAddress := testrig.FreeAddress(t), testrig.FreeAddress(t)
	p.manager = "http://" + managerAddress
	manager := testrig.StartProcess(t, alertmanager, "--config.file="+testrig.WriteFile(t, "alertmanager.yaml", route), "--storage.path="+t.TempDir(),
		"--web.listen-address="+managerAddress, "--cluster.listen-address=")
	manager.Await(func() error {
		_, err := serverig.Endpoint{T: t, URL: "http://" + managerAddress}.OK(http.MethodGet, "/-/ready", nil)
		return err
	})
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs:
  - job_name: taint-observer
    honor_labels: true
    scheme: https
    tls_config: {ca_file: %q}
    authorization: {credentials: %q}
    static_configs: [{targets: [%q]}]
`, testrig.Path("deploy", "prometheus", "rules.yaml"), managerAddress, caFile, token, target)
	testrig.StartProcess(t, prometheus, "--config.file="+testrig.WriteFile(t, "prometheus.yaml", config), "--storage.tsdb.path="+t.TempDir(),
		"--web.listen-address="+prometheusAddress)
	return p, serverig.Endpoint{T: t, URL: "http://" + prometheusAddress}
}

// staleWrite has an operator read a node, an autoscaler taint it, and the operator patch the list that it read.
func staleWrite(t *testing.T, cluster *kuberig.Cluster, name string) {
	type node struct {
		Metadata struct{ ResourceVersion string }
		Spec     struct{ Taints []json.RawMessage }
	}
	path := "/api/v1/nodes/" + name
	patch := func(user string, read node, guarded bool, key string) {
		taints, err := json.Marshal(append(read.Spec.Taints, json.RawMessage(`{"key":"`+key+`","effect":"NoSchedule"}`)))
		testrig.Check(t, err)
		body := fmt.Sprintf(`{"spec":{"taints":%s}}`, taints)
		if guarded {
			body = fmt.Sprintf(`{"metadata":{"resourceVersion":%q},%s`, read.Metadata.ResourceVersion, body[1:])
		}
		_, err = cluster.As(user).OK(http.MethodPatch, path, []byte(body), "Content-Type", "application/merge-patch+json", "User-Agent", user+"/v1")
		testrig.Check(t, err)
	}
	read := func(user string) (n node) {
		body, err := cluster.As(user).OK(http.MethodGet, path, nil, "User-Agent", user+"/v1")
		testrig.Check(t, errors.Join(err, json.Unmarshal([]byte(body), &n)))
		return n
	}
	_, err := cluster.As("admin").OK(http.MethodPost, "/api/v1/nodes", []byte(`{"apiVersion":"v1","kind":"Node","metadata":{"name":"`+name+`"}}`), "Content-Type", "application/json")
	testrig.Check(t, err)
	stale := read("operator")
	patch("autoscaler", read("autoscaler"), true, "ToBeDeletedByClusterAutoscaler")
	patch("operator", stale, false, "example.com/busy")
}

// auditFlags returns the flags that webhook-config prints, as they are but for the folder.
func auditFlags(t *testing.T, remote []string) []string {
	kubeconfig := run(t, binary(t), append([]string{"webhook-config", "--cluster", "prod"}, remote...)...)
	paths := strings.NewReplacer(
		"/etc/kubernetes/audit-webhook.yaml", testrig.WriteFile(t, "webhook.yaml", kubeconfig),
		"/etc/kubernetes/audit-policy.yaml", testrig.WriteFile(t, "policy.yaml", run(t, binary(t), "policy")))
	var flags []string
	for line := range strings.Lines(kubeconfig) {
		if flag := strings.Trim(line, "# \n"); strings.HasPrefix(flag, "--") {
			flags = append(flags, paths.Replace(flag))
		}
	}
	return flags
}

func TestRealStaleWritePagesOnce(t *testing.T) {
	t.Parallel()
	testrig.Program(t, "prometheus")
	ca, sendToken, readToken := testrig.NewCA(t), rand.Text(), rand.Text()
	serving, address, data := ca.Issue(t, "observer"), testrig.FreeAddress(t), t.TempDir()
	tokens := testrig.WriteFile(t, "tokens", sendToken+" send cluster=prod name=apiserver\n"+readToken+" read\n")
	start := func() *serverig.Server {
		s := serve(t, data, "--listen", address, "--settle", "3s", "--tls-cert", serving.CertFile, "--tls-key", serving.KeyFile, "--token-file", tokens)
		s.Token, s.Client = readToken, ca.Client()
		return s
	}
	s := start()
	remote := []string{"--server", s.URL, "--ca", ca.CertFile, "--token-file", tokens}

	cluster := kuberig.Start(t, []string{"operator", "autoscaler"}, auditFlags(t, remote)...)
	staleWrite(t, cluster, "worker-1")
	staleWrite(t, cluster, "worker-2")
	s.Await(func() error {
		if found := s.Findings("kind=lost-update&minConfidence=high").Findings; len(found) != 2 {
			return fmt.Errorf("findings: %+v", found)
		}
		return nil
	})

	// Prometheus starts late: a clobber that was found before the first scrape must still page.
	pager, prometheus := startAlerting(t, address, ca.CertFile, readToken)
	testrig.Eventually(t, func() error {
		if len(pager.received()) == 0 {
			return errors.New("nobody was paged")
		}
		return nil
	})
	page := pager.received()[0]
	if len(page) != 2 {
		t.Fatalf("want one notification of both nodes, got %+v", page)
	}
	labels, annotations := page[0].Labels, page[0].Annotations
	wantText(t, fmt.Sprint(labels), "alertname:TaintClobbered", "cluster:prod", "culprit:operator", "node:worker-", "severity:critical", "taint:ToBeDeletedByClusterAutoscaler:NoSchedule")
	wantText(t, annotations["page_url"], s.URL+"/#/finding/"+labels["id"])
	wantText(t, pager.firstMessage(t), "TaintClobbered by operator (2 firing)", "on worker-2 in prod. The node may still be damaged.",
		"Victim: autoscaler. Pods harmed: 0.", s.URL+"/runbook#lost-update|Runbook")
	explain := strings.Fields(annotations["explain"])
	wantText(t, run(t, binary(t), append(explain[1:], remote[2:]...)...), "operator erased ToBeDeletedByClusterAutoscaler", labels["node"])
	wantText(t, run(t, binary(t), append([]string{"doctor"}, remote...)...), "Cluster prod", "apiserver@127.0.0.1", "with their bodies")

	awaitQuery := func(query string) {
		testrig.Eventually(t, func() error {
			if body := prometheus.Get("/api/v1/query?query=" + url.QueryEscape(query)); !strings.Contains(body, `"value"`) {
				return fmt.Errorf("%s gives %s", query, body)
			}
			return nil
		})
	}
	testrig.Check(t, s.StopWith(syscall.SIGTERM))
	awaitQuery("max_over_time(up[3s]) == 0")
	start()
	awaitQuery("count_over_time(taint_observer_finding[5s]) >= 4")
	awaitQuery(`count(ALERTS{alertname="TaintClobbered",alertstate="firing"}) == 2`)
	if pages := pager.received(); len(pages) != 1 {
		t.Errorf("a restart paged again: %+v", pages)
	}

	manager := serverig.Endpoint{T: t, URL: pager.manager}
	for _, dropping := range []struct {
		cluster string
		paging  int
	}{{"other", 2}, {"prod", 0}} {
		_, err := manager.OK(http.MethodPost, "/api/v2/alerts", fmt.Appendf(nil, `[{"labels":{"alertname":"APIServerAuditEventsDropped","cluster":%q}}]`, dropping.cluster),
			"Content-Type", "application/json")
		testrig.Check(t, err)
		testrig.Eventually(t, func() error {
			if paging := serverig.GetJSON[[]alert](manager, "/api/v2/alerts?inhibited=false&filter=alertname=TaintClobbered"); len(paging) != dropping.paging {
				return fmt.Errorf("while %s drops events, %d clobbers page", dropping.cluster, len(paging))
			}
			return nil
		})
	}
}
