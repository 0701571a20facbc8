package page_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
)

// largeFleet writes the log of 5,000 nodes that each suffer two lost updates.
func largeFleet(t testing.TB) string {
	t.Helper()
	var log bytes.Buffer
	began := time.Now().Add(-time.Hour)
	for i := range 5000 {
		node, at := &auditrig.Node{Name: fmt.Sprintf("node-%04d", i)}, began.Add(time.Duration(i)*10*time.Millisecond)
		log.Write(auditrig.Lines(node.Create(at)))
		log.Write(auditrig.Lines(node.Clobber(at.Add(10 * time.Second))...))
		log.Write(auditrig.Lines(node.Set(at.Add(20*time.Second), "operator")))
		log.Write(auditrig.Lines(node.Clobber(at.Add(30 * time.Second))...))
	}
	return testrig.WriteFile(t, "fleet.jsonl", log.String())
}

func TestALargeFleetIsDrawnAPageAtATime(t *testing.T) {
	result, b := replayed(t, largeFleet(t)), newTab(t)
	findings := result.Report.Findings
	b.open(offline(t, result))
	b.await(".tally", "10,000 findings on 5,000 nodes")
	want(b, "rows", b.count("a.finding"), 100)
	b.click("#page-Next")
	b.await(".pager", "101–200 of")
	want(b, "first row of the second page", eval[string](b, `document.querySelector("a.finding").hash`), "#/finding/"+findings[100].ID)

	last := findings[len(findings)-1]
	b.search(last.ID)
	want(b, "matches", b.texts(".summary"), []string{last.Summary})
	b.click("a.finding")
	b.await("#chart .step", "")
	b.await(".headline", last.Node)
}

// BenchmarkLargeFleet times what a user waits for, up to the frame that shows it.
func BenchmarkLargeFleet(b *testing.B) {
	log := largeFleet(b)
	b.Run("offline", func(b *testing.B) {
		address := offline(b, replayed(b, log))
		file, err := os.Stat(strings.TrimPrefix(address, "file://"))
		testrig.Check(b, err)
		browse(b, address)
		b.ReportMetric(float64(file.Size())/1e6, "MB")
	})
	b.Run("live", func(b *testing.B) {
		s := newSite(b)
		s.send(b, log)
		browse(b, s.address)
	})
}

func browse(b *testing.B, address string) {
	page := newTab(b)
	timed := func(action, shown string) float64 {
		return eval[float64](page, fmt.Sprintf(`new Promise((done) => {
			const began = performance.now();
			%s;
			const check = () => (document.querySelector(%q) ? setTimeout(() => done(performance.now() - began)) : requestAnimationFrame(check));
			requestAnimationFrame(check);
		})`, action, shown))
	}
	totals := map[string]float64{}
	for b.Loop() {
		page.open(address)
		page.await(".tally", "10,000 findings")
		page.settle()
		totals["ms/open"] += eval[float64](page, "performance.now()")
		totals["ms/search"] += timed(`search.value = "erased"; search.dispatchEvent(new Event("input"))`, "a.finding")
		totals["ms/finding"] += timed(`document.querySelector("a.finding").click()`, "#chart .mark")
		totals["ms/zoom"] += timed(`document.querySelector("#zoom-all").click()`, "#chart .mark")
	}
	for unit, total := range totals {
		b.ReportMetric(total/float64(b.N), unit)
	}
}
