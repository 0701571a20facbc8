package page_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"taintobserver/ingest"
	"taintobserver/ingest/files"
	"taintobserver/internal/present/page"
	"taintobserver/internal/replay"
	"taintobserver/test/testrig"
)

// tab is a headless Chromium. The test fails if the page writes to the console.
type tab struct {
	testing.TB
	ctx context.Context

	mu       sync.Mutex
	requests []string
	// tolerated holds parts of the console messages that the test provokes.
	tolerated []string
}

func newTab(t testing.TB, tolerated ...string) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testrig.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(testrig.Patience))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{TB: t, ctx: ctx, tolerated: tolerated}
	var watching sync.WaitGroup
	t.Cleanup(func() { closeTab(); stopBrowser(); watching.Wait() })

	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			b.heard(m)
		}
	})
	err := chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(sent.Request.URL, "data:") {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.requests = append(b.requests, sent.Request.URL)
		}
	})
	if err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	b.do(chromedp.EmulateViewport(1440, 900))
	return b
}

func (b *tab) heard(m chromedp.ConsoleMessage) {
	for _, part := range b.tolerated {
		if strings.Contains(m.Text, part) {
			return
		}
	}
	b.Errorf("console: %v", m)
}

func (b *tab) requested() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]string(nil), b.requests...)
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testrig.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return value
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	run(b, chromedp.Steps(steps...))
}

func eval[T any](b *tab, expression string) T {
	b.Helper()
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// open loads an address afresh, as a link in an alert does.
func (b *tab) open(address string) {
	b.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
	b.await(`main[aria-busy="false"]`, "")
}

func (b *tab) until(condition string) {
	b.Helper()
	for deadline := time.Now().Add(testrig.Patience); !eval[bool](b, "Boolean("+condition+")"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s\nthe page says: %.2000s", condition, eval[string](b, "document.body.innerText"))
		}
	}
}

// await waits for an element that matches and holds the text.
func (b *tab) await(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("[...document.querySelectorAll(%q)].some((e) => e.textContent.includes(%s))", selector, strconv.QuoteToASCII(text)))
}

func (b *tab) count(selector string) int {
	b.Helper()
	return eval[int](b, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func (b *tab) texts(selector string) []string {
	b.Helper()
	return eval[[]string](b, fmt.Sprintf("[...document.querySelectorAll(%q)].map((e) => e.textContent)", selector))
}

// middle scrolls an element into view, and returns its centre.
func (b *tab) middle(selector string) (x, y float64) {
	b.Helper()
	b.await(selector, "")
	at := eval[[2]float64](b, fmt.Sprintf(`{
		const e = document.querySelector(%q);
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2]
	}`, selector))
	return at[0], at[1]
}

func (b *tab) click(selector string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.middle(selector)))
}

func (b *tab) press(keys string) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// search presses "/" as a real key, whose character the page can hold back, and types.
func (b *tab) search(text string) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	testrig.Check(b, err)
	b.press(text)
}

func (b *tab) choose(menu, value string) {
	b.Helper()
	eval[bool](b, fmt.Sprintf(`{ const e = document.querySelector(%q); e.value = %q; e.dispatchEvent(new Event("change")) }`, menu, value))
}

// replayed judges each log as a cluster that is named after its file.
func replayed(t testing.TB, paths ...string) *replay.Result {
	t.Helper()
	var collector ingest.Collector
	for _, path := range paths {
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		if _, err := files.Read(t.Context(), []string{path}, files.Options{Options: ingest.Options{Cluster: name}}, &collector); err != nil {
			t.Fatal(err)
		}
	}
	result, err := replay.Judge(t.Context(), collector.Clusters(), collector.Problems(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// offline writes the page, and returns its address.
func offline(t testing.TB, result *replay.Result) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "report.html"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := page.Write(file, result); err != nil {
		t.Fatal(err)
	}
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(file.Name())}).String()
}
