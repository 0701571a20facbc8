//go:build unix

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/browserrig"
	"taintobserver/test/testrig/kuberig"
	"taintobserver/test/testrig/serverig"
	"taintobserver/timeline"
)

// carelessOperator adds its taint to a list that it read earlier, with no resourceVersion.
type carelessOperator struct{ serverig.Endpoint }

func (o carelessOperator) read(node string) timeline.Taints {
	var n struct {
		Spec struct{ Taints timeline.Taints }
	}
	body, err := o.OK(http.MethodGet, "/api/v1/nodes/"+node, nil, "User-Agent", "operator/v1")
	testrig.Check(o.T, errors.Join(err, json.Unmarshal([]byte(body), &n)))
	return n.Spec.Taints
}

func (o carelessOperator) write(target string, read timeline.Taints) error {
	taints, _ := json.Marshal(append(slices.Clone(read), timeline.Taint{Key: "example.com/busy", Effect: timeline.NoSchedule}))
	_, err := o.OK(http.MethodPatch, "/api/v1/nodes/"+target, fmt.Appendf(nil, `{"spec":{"taints":%s}}`, taints),
		"Content-Type", "application/merge-patch+json", "User-Agent", "operator/v1")
	return err
}

func TestAStaleWriteIsPagedRepairedAndPrevented(t *testing.T) {
	t.Parallel()
	const operatorUser = "system:serviceaccount:ops:operator"
	ca, sendToken, readToken := testrig.NewCA(t), rand.Text(), rand.Text()
	serving, address := ca.Issue(t, "observer"), testrig.FreeAddress(t)
	tokens := testrig.WriteFile(t, "tokens", sendToken+" send cluster=prod\n"+readToken+" read\n")
	s := serve(t, t.TempDir(), "--listen", address, "--settle", "3s", "--min-alert-time", "5s", "--tls-cert", serving.CertFile, "--tls-key", serving.KeyFile, "--token-file", tokens)
	s.Token, s.Client = readToken, ca.Client()
	remote := []string{"--server", s.URL, "--ca", ca.CertFile, "--token-file", tokens}
	pager, prometheus := startAlerting(t, address, ca.CertFile, readToken)
	auditLog := filepath.Join(t.TempDir(), "audit.log")
	cluster := kuberig.Start(t, []string{operatorUser}, append(auditFlags(t, remote), "--audit-log-path="+auditLog)...)
	operator := carelessOperator{cluster.As(operatorUser)}
	shell := func(line string) {
		t.Helper()
		if out, err := cluster.Shell(line); err != nil {
			t.Fatalf("%s\n%v: %s", line, err, out)
		}
	}
	// overtake returns what the operator read of a new node, just before an admin dedicated it.
	overtake := func(node string) timeline.Taints {
		shell(`echo '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "` + node + `"}}' | kubectl create -f -`)
		stale := operator.read(node)
		shell("kubectl taint node " + node + " dedicated=db:NoSchedule")
		return stale
	}
	b := browserrig.New(t, "status of 401")
	_, err := chromedp.Call(b.Ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	testrig.Check(t, err)
	b.Hurry()
	b.Open(s.URL)
	b.Press(readToken + kb.Enter)
	b.Await(".live", "Live")

	t.Log("A stale write shows on the open page, and pages.")
	testrig.Check(t, operator.write("worker-1", overtake("worker-1")))
	b.Await(".incident", "1 node still broken")
	testrig.Eventually(t, func() error {
		if len(pager.received()) == 0 {
			return errors.New("nobody was paged")
		}
		return nil
	})
	paged := pager.received()[0][0]
	wantText(t, fmt.Sprint(paged.Labels), "alertname:TaintClobbered", "culprit:operator", "node:worker-1")

	t.Log("The notification's link opens the finding, which shows the same repair as the command.")
	b.Open(paged.Annotations["page_url"])
	b.Await("h1", "operator erased dedicated:NoSchedule")
	script := run(t, binary(t), append([]string{"repair"}, remote...)...)
	b.Await(".repair pre", "kubectl patch node worker-1")
	wantText(t, script, "\n"+b.Texts(".repair pre")[0]+"\n")

	t.Log("The repair mends the node once, and the alert ends.")
	shell(script)
	mended := operator.read("worker-1").String()
	wantText(t, mended, "dedicated=db:NoSchedule", "example.com/busy")
	if out, err := cluster.Shell(script); err == nil || operator.read("worker-1").String() != mended {
		t.Errorf("a second run was not refused: %s", out)
	}
	b.Await(`.headline[data-status="resolved"]`, "")
	wantText(t, run(t, binary(t), append([]string{"repair"}, remote...)...), "Nothing to repair")
	testrig.Eventually(t, func() error {
		if body := prometheus.Get("/api/v1/query?query=" + url.QueryEscape(`ALERTS{alertname="TaintClobbered"}`)); strings.Contains(body, `"value"`) {
			return fmt.Errorf("the alert is still up: %s", body)
		}
		return nil
	})

	t.Log("The printed policy refuses the next stale write, and lets a fresh one through.")
	shell("kubectl apply -f " + testrig.WriteFile(t, "guard.yaml", run(t, binary(t), "guard", "--enforce", auditLog)))
	stale := overtake("worker-2")
	testrig.Eventually(t, func() error {
		if operator.write("worker-2?dryRun=All", stale) == nil {
			return errors.New("the policy is not in force")
		}
		return nil
	})
	wantText(t, fmt.Sprint(operator.write("worker-2", stale)), "422", "taint-observer-guard-")
	testrig.Check(t, operator.write("worker-2", operator.read("worker-2")))
	wantText(t, operator.read("worker-2").String(), "dedicated=db:NoSchedule", "example.com/busy")
	s.WaitJudged()
	if lost := s.Findings("kind=lost-update").Findings; len(lost) != 1 {
		t.Errorf("want only the first lost update, and none for the repair; got %+v", lost)
	}
}
