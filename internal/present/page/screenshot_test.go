package page_test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"taintobserver/test/testrig"
)

var screenshots = flag.String("screenshots", "", "`folder` in which to save a picture of each view, light and dark")

// TestEveryViewFitsItsWindow also draws the pictures for the docs, when -screenshots is given.
func TestEveryViewFitsItsWindow(t *testing.T) {
	result := replayed(t, testrig.Captures(t)...)
	views := map[string]string{
		"findings": "#/", "writers": "#/writers", "nodes": "#/nodes", "coverage": "#/coverage",
		"node": "#/node/other-races/edge-05",
	}
	for _, f := range result.Report.Findings {
		name := string(f.Kind) + "-" + cmp.Or(f.Change, f.Reason, f.Cluster)
		if f.Race != nil {
			name += "-" + string(f.Race.Cause)
		}
		if f.Harm != nil {
			name += "-harm"
		}
		if f.Cluster == "stale-snapshot-clobber" && f.Node == "gpu-01" {
			name = "race"
		}
		if views[name] == "" && f.Cluster != "busy-fleet" {
			views[name] = "#/finding/" + f.ID
		}
	}
	address, b := offline(t, result), newTab(t)
	for name, route := range views {
		b.open(address + route)
		for _, look := range []struct {
			name, scheme  string
			width, height int64
		}{{"", "light", 1480, 780}, {"-dark", "dark", 1480, 780}, {"-narrow", "light", 420, 1400}} {
			b.do(chromedp.EmulateViewport(look.width, look.height))
			media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}}
			if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
				t.Fatal(err)
			}
			b.settle()
			if excess := eval[int](b, "document.documentElement.scrollWidth - innerWidth"); excess > 0 {
				t.Errorf("%s is %d pixels wider than a window of %d", name, excess, look.width)
			}
			if dark := eval[bool](b, `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128`); dark != (look.scheme == "dark") {
				t.Errorf("%s does not follow the %s scheme", name, look.scheme)
			}
			if *screenshots == "" {
				continue
			}
			if err := os.WriteFile(filepath.Join(*screenshots, name+look.name+".png"), run(b, chromedp.CaptureScreenshot()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// settle waits until what was asked for is drawn.
func (b *tab) settle() {
	b.Helper()
	eval[bool](b, "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))")
}
