package page

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

const livePolicy = lockdown + "; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'"

// Handler serves the live page at / and its files under /assets/. It holds no data, so it needs no token.
// Every URL in the page is relative, so it works under any prefix that ends in a slash.
func Handler() http.Handler {
	var index strings.Builder
	if err := shell.Execute(&index, shellData{}); err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", static("text/html", index.String()))
	mux.Handle("GET /assets/page.js", static("text/javascript", script()))
	mux.Handle("GET /assets/page.css", static("text/css", style()))
	return mux
}

func static(contentType, body string) http.HandlerFunc {
	tag := strconv.Quote(digest(body))
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", contentType+"; charset=utf-8")
		header.Set("Content-Security-Policy", livePolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", tag)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
	}
}
