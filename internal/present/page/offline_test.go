package page_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"

	"taintobserver/detect"
	"taintobserver/internal/demo"
	"taintobserver/internal/replay"
	"taintobserver/test/testrig"
)

const clobber = "stale-snapshot-clobber"

// everyKind are small captures that between them hold each kind of finding.
func everyKind() (paths []string) {
	for _, name := range []string{clobber, "duplicate-unreachable", "deadlock-not-ready", "late-taint", "other-races", "refusals"} {
		paths = append(paths, testrig.Capture(name))
	}
	return paths
}

func firstOn(t *testing.T, result *replay.Result, node string) detect.Finding {
	t.Helper()
	i := slices.IndexFunc(result.Report.Findings, func(f detect.Finding) bool { return f.Node == node })
	if i < 0 {
		t.Fatalf("no finding on %s", node)
	}
	return result.Report.Findings[i]
}

func want[T any](b *tab, what string, got, expected T) {
	b.Helper()
	if diff := cmp.Diff(expected, got); diff != "" {
		b.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// clickThroughEachKind goes from the list to a finding of each kind, and checks its picture against the finding.
func clickThroughEachKind(b *tab, findings []detect.Finding) {
	for _, kind := range detect.Kinds() {
		b.click(".brand")
		b.await("#filter-kind", "")
		b.choose("#filter-kind", string(kind))
		first := fmt.Sprintf(`a.finding[data-kind=%q]`, kind)
		want(b, "rows of another kind", b.count("a.finding")-b.count(first), 0)
		b.click(first)
		b.await("#chart .mark", "")

		id := eval[string](b, `location.hash.split("/").pop()`)
		i := slices.IndexFunc(findings, func(f detect.Finding) bool { return f.ID == id && f.Kind == kind })
		if i < 0 {
			b.Fatalf("the link for %s leads to %s, which is no such finding", kind, id)
		}
		f := findings[i]
		want(b, "headline", b.texts("h1"), []string{f.Summary})
		want(b, "cited events in the opening frame of "+id, b.count("#chart .step"), len(f.Evidence))
		want(b, "the lane at issue", b.texts("#chart .lane.at-issue title"), []string{f.Taint.Key})
		b.await("aside", f.Fix)
		if f.Deadlock != nil {
			want(b, "arrows in the cycle", b.count(".ring .arrow"), len(f.Deadlock.Chain))
			b.await("aside pre", f.Deadlock.Toleration)
		}
	}
}

func TestEachKindOpensItsTimelineWithoutTheNetwork(t *testing.T) {
	result := replayed(t, everyKind()...)
	address, b := offline(t, result), newTab(t)
	b.open(address)
	var summaries []string
	for _, f := range result.Report.Findings {
		summaries = append(summaries, f.Summary)
	}
	want(b, "order of the list", b.texts(".summary"), summaries)
	clickThroughEachKind(b, result.Report.Findings)
	want(b, "requests", b.requested(), []string{address})
}

func TestTheRaceRunsFromTheStaleVersionPastTheVictimToTheCulprit(t *testing.T) {
	result := replayed(t, testrig.Capture(clobber))
	f, b := firstOn(t, result, "gpu-01"), newTab(t)
	b.open(offline(t, result) + "#/finding/" + f.ID[:8])
	baseX, _ := b.middle(`#chart .mark:has(.step):not([data-color="victim"], [data-color="culprit"])`)
	victimX, _ := b.middle(`#chart .mark[data-color="victim"]`)
	culpritX, culpritY := b.middle(`#chart .mark[data-color="culprit"]`)
	headX, headY := b.middle("#chart .race .head")
	missingX := eval[float64](b, `document.querySelector("#chart .fault.missing").getBoundingClientRect().x`)
	if !slices.IsSorted([]float64{baseX, victimX, headX, culpritX}) || headY != culpritY || missingX < culpritX-2 || missingX > culpritX+2 {
		t.Errorf("x: base %v, victim %v, arrow %v, culprit %v, missing from %v; y: arrow %v, culprit %v", baseX, victimX, headX, culpritX, missingX, headY, culpritY)
	}
	b.await("#chart .race", "rv "+f.Race.Base.ResourceVersion)
	want(b, "the lost taint in its copy, before, as sent and after",
		eval[[]string](b, `[...document.querySelectorAll(".matrix .at-issue .dot")].map((e) => e.ariaLabel)`), []string{"absent", "present", "absent", "absent"})

	b.click("#axis-time")
	b.settle()
	baseX, _ = b.middle(`#chart .mark:has(.step):not([data-color="victim"], [data-color="culprit"])`)
	victimX, _ = b.middle(`#chart .mark[data-color="victim"]`)
	culpritX, _ = b.middle(`#chart .mark[data-color="culprit"]`)
	share := f.Victim.Time.Sub(f.Race.Base.Time).Seconds() / f.Culprit.Time.Sub(f.Race.Base.Time).Seconds()
	if drawn := (victimX - baseX) / (culpritX - baseX); drawn < share-0.01 || drawn > share+0.01 {
		t.Errorf("to scale, the victim is drawn %.3f of the way, and wrote at %.3f", drawn, share)
	}
}

func TestKeyboardAloneAndLinksThatKeepTheView(t *testing.T) {
	result := replayed(t, testrig.Capture(clobber))
	f, address, b := firstOn(t, result, "gpu-01"), offline(t, result), newTab(t)
	b.open(address)
	b.search("GPU-01 autoscaler")
	want(b, "matches", b.texts(".summary"), []string{f.Summary})
	b.open(eval[string](b, "location.href"))
	want(b, "matches after a reload", b.texts(".summary"), []string{f.Summary})

	b.press("j" + kb.Enter)
	b.await("#chart .mark", "")
	for presses := 0; eval[string](b, "document.activeElement.id") != "chart"; presses++ {
		if b.press(kb.Tab); presses > 20 {
			t.Fatal("Tab never reaches the chart")
		}
	}
	b.press(kb.ArrowRight + kb.ArrowRight)
	b.await(".tip.shown", f.Victim.Writer)

	span := func() int {
		b.settle()
		return eval[int](b, `Math.round(document.querySelector("#chart .window").getAttribute("width"))`)
	}
	framed := span()
	b.press("+")
	zoomed := span()
	if zoomed <= framed {
		t.Errorf("the race is %d pixels wide, and %d after zooming in", framed, zoomed)
	}
	b.until(`location.hash.includes("from=")`)
	b.do(chromedp.Reload())
	b.await("#chart .mark", "")
	want(b, "width of the race after a reload", span(), zoomed)
	b.click("#zoom-finding")
	want(b, "width of the race when framed again", span(), framed)

	x, y := b.middle("#chart")
	before, _ := b.middle(`#chart .mark[data-color="victim"]`)
	b.do(chromedp.DragAndDropXY(x, y, x-40, y))
	b.settle()
	if after, _ := b.middle(`#chart .mark[data-color="victim"]`); before-after < 39 || before-after > 41 {
		t.Errorf("a drag of 40 pixels moved a mark by %v", before-after)
	}

	eval[bool](b, "history.back(), true")
	b.until(`document.activeElement.matches("a.finding")`)
}

func TestWritersLeadToTheirFindingsAndNodesToTheirTimelines(t *testing.T) {
	result := replayed(t, testrig.Capture(clobber))
	address, b := offline(t, result), newTab(t)
	b.open(address + "#/writers")
	want(b, "writers", b.count("tbody tr"), len(result.Writers))
	b.click("a.culprit")
	b.await("a.finding", result.Writers[0].Writer)
	want(b, "findings of the worst writer", b.count("a.finding"), result.Writers[0].Caused)

	b.click(`[data-tab="nodes"]`)
	b.await(".tally", fmt.Sprint(len(result.Logs[0].Nodes()), " nodes"))
	b.click("tbody tr:last-child a")
	b.await("#chart .bar", "")
	b.await(".headline", "0 findings")

	for _, route := range []string{"#/finding/ffff", "#/finding", "#/node/nowhere/%", "#/constructor"} {
		b.open(address + route)
		b.await(".notice h2", "Not found")
	}
}

// rewritten returns a copy of a capture with each event passed through edit.
func rewritten(t testing.TB, name string, edit func(event []byte) []byte) string {
	t.Helper()
	capture, err := demo.Open(testrig.Capture(name))
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	for event := range bytes.Lines(capture.Events) {
		log.Write(edit(event))
	}
	return testrig.WriteFile(t, name+".jsonl", log.String())
}

func TestAnEmptyListTellsHealthyFromFilteredAndBlind(t *testing.T) {
	b := newTab(t)
	b.open(offline(t, replayed(t, testrig.Capture("healthy"))))
	b.await(".notice", "Nothing was wrong in")

	filtered := replayed(t, testrig.Capture(clobber))
	hidden := len(filtered.Report.Findings)
	filtered.Report.Findings = filtered.Report.Findings[:0]
	b.open(offline(t, filtered))
	b.await(".notice h2", "No finding passed the filters")
	b.await("#warnings", fmt.Sprint("left ", hidden, " findings out"))

	blind := rewritten(t, clobber, func(line []byte) []byte {
		var event map[string]json.RawMessage
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatal(err)
		}
		delete(event, "requestObject")
		delete(event, "responseObject")
		event["level"] = []byte(`"Metadata"`)
		line, _ = json.Marshal(event)
		return append(line, '\n')
	})
	b.open(offline(t, replayed(t, blind)))
	b.await(".notice h2", "not an all-clear")
	b.await("#warnings .blinding", "lacks the bodies")
}

const markup = `</template></script><img src=x onerror=alert(1)><u>'`

// withMarkup puts markup in a node's name, a taint's value and a user agent, and a reversal of direction in a user.
func withMarkup(t *testing.T) string {
	replacer := strings.NewReplacer(`"gpu-01"`, `"gpu-01`+markup+`"`, "runtime-required", markup, `"userAgent":"manager/`, `"userAgent":"manager/`+markup,
		"kube-system:cluster-autoscaler", `kube-system:cluster-autoscaler\u202e`)
	return rewritten(t, clobber, func(event []byte) []byte { return []byte(replacer.Replace(string(event))) })
}

func checkMarkupStaysText(b *tab, address string) {
	b.open(address + "#/?q=gpu-01")
	for _, step := range []struct{ click, text string }{
		{"", ".finding .where"}, {"a.finding", ".facts dd"}, {"", ".matrix small"}, {"", ".headline a"},
		{".headline a", "h1 code"}, {"#chart .mark", ".tip"}, {`[data-tab="nodes"]`, "tbody a"},
	} {
		if step.click != "" {
			b.click(step.click)
		}
		b.await(step.text, markup)
		want(b, "elements made of log text", b.count("img, u"), 0)
	}
	b.click(`[data-tab="writers"]`)
	b.await("tbody b", `cluster-autoscaler\u202e`)
}

func TestMarkupInALogStaysText(t *testing.T) {
	checkMarkupStaysText(newTab(t), offline(t, replayed(t, withMarkup(t))))
}

// checkPolicy does what a slip in the page's own code might, and expects the browser to refuse.
func checkPolicy(b *tab) {
	eval[bool](b, `{
		window.refused = [];
		document.addEventListener("securitypolicyviolation", (e) => refused.push(e.effectiveDirective));
		try { document.body.innerHTML = "<b>" } catch {}
		new Image().src = "picture.png";
		document.body.setAttribute("style", "color: red");
		true
	}`)
	for _, directive := range []string{"require-trusted-types-for", "img-src", "style-src-attr"} {
		b.until(fmt.Sprintf("refused.includes(%q)", directive))
	}
}

var policyMessages = []string{"Content Security Policy", "TrustedHTML"}

func TestTheOfflinePolicyIsEnforced(t *testing.T) {
	b := newTab(t, policyMessages...)
	b.open(offline(t, replayed(t, testrig.Capture(clobber))))
	checkPolicy(b)
}
