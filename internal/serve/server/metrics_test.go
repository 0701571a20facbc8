package server

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"taintobserver/detect"
	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
)

func readFile(t *testing.T, parts ...string) string {
	text, err := os.ReadFile(testrig.Path(parts...))
	testrig.Check(t, err)
	return string(text)
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testrig.Program(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "test", "rules", testrig.Path("deploy", "prometheus", "rules_test.yaml"))
	tests, docs := readFile(t, "deploy", "prometheus", "rules_test.yaml"), readFile(t, "docs", "alerts.md")+readFile(t, "docs", "runbook.md")
	for _, rule := range alertRules(t) {
		if !strings.Contains(tests, rule.Alert) || !strings.Contains(docs, rule.Alert) {
			t.Errorf("the alert %s lacks a test or its documentation", rule.Alert)
		}
	}
}

type alertRule struct {
	Alert, Expr string
	Annotations map[string]string
}

func alertRules(t *testing.T) (rules []alertRule) {
	var file struct{ Groups []struct{ Rules []alertRule } }
	testrig.Check(t, yaml.Unmarshal([]byte(readFile(t, "deploy", "prometheus", "rules.yaml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, slices.DeleteFunc(group.Rules, func(r alertRule) bool { return r.Alert == "" })...)
	}
	return rules
}

func TestEveryKindHasItsAlertAndEveryAlertItsRunbookEntry(t *testing.T) {
	t.Parallel()
	_, e := start(t, options(t, "--token-file", testrig.WriteFile(t, "tokens", strings.Repeat("a", 16))))
	runbook, alerts := e.Get("/runbook"), alertRules(t)
	for _, alert := range alerts {
		if _, anchor, _ := strings.Cut(alert.Annotations["runbook_url"], "/runbook#"); !strings.Contains(runbook, `<h2 id="`+anchor+`">`) {
			t.Errorf("the runbook lacks the entry %q of %s", anchor, alert.Alert)
		}
	}
	for _, rule := range detect.Rules() {
		for gauge, want := range map[string]bool{"taint_observer_finding": true, "taint_observer_warning": rule.MayWarn()} {
			if got := slices.ContainsFunc(alerts, func(a alertRule) bool {
				return strings.Contains(a.Expr, gauge) && strings.Contains(a.Expr, `kind="`+string(rule.Kind)+`"`) && strings.HasSuffix(a.Annotations["runbook_url"], "#"+string(rule.Kind))
			}); got != want {
				t.Errorf("an alert on %s for %s: %t, want %t", gauge, rule.Kind, got, want)
			}
		}
	}
	promtool(t, "", "check", "config", "--syntax-only", testrig.Path("deploy", "prometheus", "prometheus.yaml"))
}

func TestFloodIsCappedAndHidesNoOtherCluster(t *testing.T) {
	t.Parallel()
	_, e := start(t, options(t, "--config", testrig.WriteFile(t, "config.yaml", "clusters: {expected: {}}")))
	var flood []auditrig.Event
	for i := range 250 {
		flood = append(flood, auditrig.NewClobber(fmt.Sprint("n", i), time.Now())...)
	}
	e.Post("/audit/flooded", auditrig.List(flood...))
	e.WaitJudged()
	e.Post("/audit/other", clobber("odd\"\n\x1b"+strings.Repeat("é", 500)))
	e.Post("/audit/starting", auditrig.List((&auditrig.Node{Name: "n1"}).Create(time.Now().Add(-time.Hour), "node.cilium.io/agent-not-ready"), auditrig.Tick(time.Now())))
	e.WaitJudged()

	metrics := e.Get("/metrics")
	if series := strings.Count(metrics, "\ntaint_observer_finding{"); series != 200 {
		t.Errorf("%d series of findings, want 200", series)
	}
	for _, line := range []string{
		`taint_observer_finding_overflow{kind="lost-update"} 51`, `taint_observer_finding{cluster="other",culprit="operator",detail="dropped"`,
		`taint_observer_open_findings{cluster="flooded",kind="lost-update"} 250`, `taint_observer_open_findings{cluster="expected",kind="lost-update"} 0`,
		`taint_observer_warning{cluster="starting"`, `victim="autoscaler"} 1`, `taint_observer_alert_info{condition="unresolved"`,
		`taint_observer_events_total{cluster="expected"} 0`, `taint_observer_last_event_age_seconds{cluster="expected"}`,
	} {
		if !strings.Contains(metrics, line) {
			t.Errorf("the metrics lack %s", line)
		}
	}
	promtool(t, metrics, "check", "metrics")

	for _, name := range regexp.MustCompile(`taint_observer_\w+`).FindAllString(readFile(t, "deploy", "prometheus", "rules.yaml"), -1) {
		// The spool's metrics exist only with ClickHouse, and a rule records the answers.
		if !strings.Contains(metrics, "# TYPE "+name+" ") && !strings.Contains(name, "_spool_") && name != "taint_observer_answers" {
			t.Errorf("a rule uses %s, which is not exported", name)
		}
	}
	reference := readFile(t, "docs", "api.md")
	for _, match := range regexp.MustCompile(`# TYPE taint_observer_(\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !strings.Contains(reference, "`"+match[1]+"`") {
			t.Errorf("docs/api.md lacks the metric %s", match[1])
		}
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	flags, reference := pflag.NewFlagSet("serve", pflag.ContinueOnError), readFile(t, "docs", "api.md")
	new(Options).AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		if !strings.Contains(reference, "`--"+flag.Name) {
			t.Errorf("docs/api.md lacks --%s", flag.Name)
		}
	})
}
