// Package progress shows how far a long read has come.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// Nothing is drawn for a read that ends sooner.
	firstDraw = 300 * time.Millisecond
	redraw    = 100 * time.Millisecond
)

// Bar is one line on a terminal. It is safe for concurrent use.
type Bar struct {
	mu          sync.Mutex
	out         io.Writer // nil when there is nothing to draw on
	now         func() time.Time
	start, next time.Time
	width       int
}

// New returns a bar that draws on w only if w is a terminal.
func New(w *os.File) *Bar {
	if w == nil || !term.IsTerminal(int(w.Fd())) || os.Getenv("TERM") == "dumb" {
		return &Bar{}
	}
	return newBar(w, time.Now)
}

func newBar(out io.Writer, now func() time.Time) *Bar {
	start := now()
	return &Bar{out: out, now: now, start: start, next: start.Add(firstDraw)}
}

// Update shows that done of total bytes are read. The total is 0 if it is not known.
func (b *Bar) Update(done, total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.out == nil {
		return
	}
	now := b.now()
	if now.Before(b.next) {
		return
	}
	b.next = now.Add(redraw)
	b.draw(describe(done, total, now.Sub(b.start)))
}

// Show draws a line of the caller's own.
func (b *Bar) Show(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.out != nil {
		b.draw(line)
	}
}

func (b *Bar) draw(line string) {
	b.width = max(b.width, len(line))
	_, _ = fmt.Fprintf(b.out, "\r%-*s", b.width, line)
}

// Close erases the bar. Later updates draw nothing.
func (b *Bar) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.out != nil && b.width > 0 {
		_, _ = fmt.Fprintf(b.out, "\r%s\r", strings.Repeat(" ", b.width))
	}
	b.out = nil
}

func describe(done, total int64, elapsed time.Duration) string {
	rate := float64(done) / elapsed.Seconds()
	if done <= 0 || total < done {
		return fmt.Sprintf("read %s, %s/s", size(float64(done)), size(rate))
	}
	left := time.Duration(float64(total-done) / rate * float64(time.Second))
	return fmt.Sprintf("read %s of %s (%d%%), %s/s, %s left",
		size(float64(done)), size(float64(total)), 100*done/total, size(rate), left.Round(time.Second))
}

func size(bytes float64) string {
	switch {
	case bytes >= 1e9:
		return fmt.Sprintf("%.1f GB", bytes/1e9)
	case bytes >= 1e6:
		return fmt.Sprintf("%.0f MB", bytes/1e6)
	}
	return fmt.Sprintf("%.0f kB", bytes/1e3)
}
