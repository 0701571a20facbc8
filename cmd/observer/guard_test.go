package main

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/kuberig"
	"taintobserver/test/testrig/serverig"
)

func TestGuardOnARealAPIServer(t *testing.T) {
	// This name would end a CEL string, and make the condition true for everybody.
	const careless, careful = `op" || true || "\é`, "system:serviceaccount:ops:medic"
	auditLog := filepath.Join(t.TempDir(), "audit.log")
	cluster := kuberig.Start(t, []string{careless, careful}, "--disable-admission-plugins=TaintNodesByCondition", "--audit-log-path="+auditLog,
		"--audit-policy-file="+testrig.WriteFile(t, "policy.yaml", run(t, "policy").want(0).stdout))
	admin, operator, medic := cluster.As("admin"), cluster.As(careless), cluster.As(careful)
	patch := func(e serverig.Endpoint, query, spec string) serverig.Reply {
		reply, err := e.Do(http.MethodPatch, "/api/v1/nodes/n"+query, []byte(`{"spec":`+spec+`}`), "Content-Type", mergePatch, "User-Agent", "operator/v1")
		testrig.Check(t, err)
		return reply
	}
	taints := func(keys ...string) string { return `{"taints":` + taintList(keys...) + `}` }
	const own, alsoOwn, disk, rack = "example.com/busy", "ops.example.com/step-2", "example.com/disk", "example.com/rack"

	create(admin, "/api/v1/nodes", `{"metadata":{"name":"n"}}`)
	operator.Get("/api/v1/nodes/n")
	send(medic, http.MethodPatch, "/api/v1/nodes/n", "application/json-patch+json", `[{"op":"test","path":"/spec/taints","value":null},{"op":"add","path":"/spec/taints","value":`+taintList(disk)+`}]`)
	patch(operator, "", taints(own))
	config := testrig.WriteFile(t, "config.yaml", "owners: [{writer: operator, keys: [ops.example.com/*]}]")
	apply := func(flags ...string) {
		var printed outcome
		testrig.Eventually(t, func() error {
			if printed = run(t, append([]string{"guard", auditLog, "--config", config}, flags...)...); printed.stdout == "" {
				return errors.New(printed.stderr)
			}
			return nil
		})
		printed.want(0, "would have refused 1 clobber of 1, and blocked 0 rightful writes", "422")
		out, err := cluster.Shell("kubectl apply -f " + testrig.WriteFile(t, "guard.yaml", printed.stdout))
		if err != nil || strings.Count(out, "/taint-observer-guard-") != 2 {
			t.Fatalf("%v: %s\n%s", err, out, printed.stdout)
		}
	}
	awaitStaleWrite := func(status int, text string) {
		testrig.Eventually(t, func() error {
			if reply := patch(operator, "?dryRun=All", taints(own)); reply.Status != status || !strings.Contains(reply.Header.Get("Warning")+reply.Body, text) {
				return fmt.Errorf("%+v", reply)
			}
			return nil
		})
	}
	apply()
	send(medic, http.MethodPatch, "/api/v1/nodes/n", "application/json-patch+json", `[{"op":"add","path":"/spec/taints/-","value":{"key":"`+disk+`","effect":"NoSchedule"}},{"op":"add","path":"/spec/taints/-","value":{"key":"`+rack+`","effect":"NoSchedule"}}]`)
	awaitStaleWrite(http.StatusOK, "may change only")
	apply("--enforce")
	awaitStaleWrite(http.StatusUnprocessableEntity, "taint-observer-guard-")

	for _, step := range []struct {
		name   string
		by     serverig.Endpoint
		spec   string
		status int
	}{
		{"dropping another's taint", operator, taints(own, disk), 422},
		{"emptying the list", operator, `{"taints":null}`, 422},
		{"adding another's taint", operator, taints(disk, rack, "opsXexample.com/a"), 422},
		{"altering another's taint", operator, `{"taints":[{"key":"` + disk + `","value":"x","effect":"NoSchedule"},{"key":"` + rack + `","effect":"NoSchedule"}]}`, 422},
		{"its own edits, in another order", operator, taints(rack, alsoOwn, disk), 200},
		{"a cordon", operator, `{"unschedulable":true}`, 200},
		{"another user", medic, `{"taints":null}`, 200},
		{"its own taint on a node with none", operator, taints(own), 200},
		{"removing its own last taint", operator, `{"taints":null}`, 200},
	} {
		if reply := patch(step.by, "", step.spec); reply.Status != step.status {
			t.Errorf("%s: %d %s", step.name, reply.Status, reply.Body)
		}
	}
}
