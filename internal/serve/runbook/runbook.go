// Package runbook serves docs/runbook.md, so that the link in an alert works wherever the server does.
package runbook

import (
	"bytes"
	"net/http"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/parser"

	"taintobserver"
)

const head = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Taint Observer runbook</title>
<style>
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 44rem; margin: 0 auto; padding: 1rem 1rem 80vh }
h2 { margin-top: 2rem }
h2:target { border-left: .3rem solid; padding-left: .5rem }
</style>
`

// Handler needs no token, since the runbook holds no data. Each heading is an anchor, in lower case.
func Handler() http.Handler {
	page := bytes.NewBufferString(head)
	if err := goldmark.New(goldmark.WithParserOptions(parser.WithAutoHeadingID())).Convert([]byte(taintobserver.Runbook), page); err != nil {
		panic(err) // Writing to a buffer cannot fail.
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
		http.ServeContent(w, r, "runbook.html", time.Time{}, bytes.NewReader(page.Bytes()))
	})
}
