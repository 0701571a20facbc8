package follow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"taintobserver/ingest"
	"taintobserver/test/testrig"
	"taintobserver/test/testrig/auditrig"
)

// log is a file that a test writes, and a follower that reads it one look at a time.
type log struct {
	t        *testing.T
	path     string
	follower *Follower
	read     []string
	problems []ingest.Problem
	refuse   bool
	clock    time.Time
}

func newLog(t *testing.T) *log {
	l := &log{t: t, path: filepath.Join(t.TempDir(), "audit.log"), clock: time.Now().Add(-time.Hour)}
	l.restart()
	t.Cleanup(func() { l.follower.close() })
	return l
}

func (l *log) restart() {
	if l.follower != nil {
		l.follower.close()
	}
	l.follower = &Follower{
		Path: l.path, PositionFile: l.path + ".place", Options: func() ingest.Options { return ingest.Options{} },
		Lost: func() { l.read = append(l.read, "LOST") },
		Sink: ingest.SinkFunc(func(_ context.Context, batch ingest.Batch) error {
			if l.refuse {
				return errors.New("refused")
			}
			for _, f := range batch.Facts {
				if f.Write != nil {
					l.read = append(l.read, f.Node)
				}
			}
			l.problems = append(l.problems, batch.Problems...)
			return nil
		}),
	}
	var err error
	l.follower.at, err = loadPosition(l.follower.PositionFile)
	testrig.Check(l.t, err)
}

func line(node string) []byte { return auditrig.Lines((&auditrig.Node{Name: node}).Create(time.Now())) }

func (l *log) append(path string, text []byte) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	testrig.Check(l.t, err)
	_, err = file.Write(text)
	l.clock = l.clock.Add(time.Second)
	testrig.Check(l.t, errors.Join(err, file.Close(), os.Chtimes(path, l.clock, l.clock)))
}

func (l *log) write(nodes string) {
	for node := range strings.FieldsSeq(nodes) {
		l.append(l.path, line(node))
	}
}

func (l *log) rotate(name string) string {
	path := filepath.Join(filepath.Dir(l.path), name)
	testrig.Check(l.t, os.Rename(l.path, path))
	return path
}

// want looks at the file once, and checks what was newly read.
func (l *log) want(nodes string) {
	l.t.Helper()
	testrig.Check(l.t, l.follower.catchUp(l.t.Context()))
	if got := strings.Join(l.read, " "); got != nodes {
		l.t.Fatalf("read %q, want %q", got, nodes)
	}
	l.read = nil
}

func TestHalfALineWaitsForItsRest(t *testing.T) {
	l, b := newLog(t), line("b")
	l.write("a")
	l.append(l.path, b[:100])
	l.want("a")
	l.restart()
	l.want("")
	l.append(l.path, b[100:])
	l.want("b")
}

func TestRotation(t *testing.T) {
	for _, restart := range []bool{false, true} {
		for _, names := range [][2]string{{"audit-2026-01-02T03-04-05.000.log", "audit-2026-01-02T03-04-06.000.log"}, {"audit.log.2", "audit.log.1"}} {
			l := newLog(t)
			l.append(l.path+".3", line("older"))
			l.write("a")
			l.want("a")
			l.append(l.path, bytes.TrimSpace(line("b")))
			l.rotate(names[0])
			l.write("c")
			l.rotate(names[1])
			l.append(filepath.Join(filepath.Dir(l.path), "audit-other.log"), line("other"))
			if l.write("d"); restart {
				l.restart()
			}
			l.want("b c d")
		}
	}
}

func TestWriterThatKeepsTheRotatedFileOpen(t *testing.T) {
	l := newLog(t)
	l.write("a")
	l.want("a")
	old := l.rotate("audit.log.1")
	l.want("")
	l.append(l.path, nil)
	l.want("")
	l.append(old, line("b"))
	l.write("c")
	l.want("b c")
}

func TestTruncation(t *testing.T) {
	l := newLog(t)
	l.write("a b")
	l.want("a b")
	// Already longer than before, so that its size tells nothing.
	testrig.Check(t, os.Truncate(l.path, 0))
	l.write("c d e")
	l.want("LOST c d e")

	l.write("f")
	copied, err := os.ReadFile(l.path)
	l.append(l.path+".1", copied)
	testrig.Check(t, errors.Join(err, os.Truncate(l.path, 0)))
	l.write("g")
	l.want("f g")
}

func TestRefusedLinesAreReadAgain(t *testing.T) {
	l := newLog(t)
	l.write("a")
	l.refuse = true
	if l.follower.catchUp(t.Context()) == nil {
		t.Fatal("the sink's error was lost")
	}
	l.refuse = false
	l.restart()
	l.want("a")
}

func TestDamagedPlaceStartsOver(t *testing.T) {
	l := newLog(t)
	l.write("a")
	l.want("a")
	testrig.Check(t, os.WriteFile(l.follower.PositionFile, []byte(`{"offset":5,"marked":-1}`), 0o600))
	l.restart()
	l.want("a")
}

func TestLongAndBadLines(t *testing.T) {
	l := newLog(t)
	l.append(l.path, bytes.Replace(line("a"), []byte(`"kind"`), fmt.Appendf(nil, `"padding":"%s","kind"`, strings.Repeat("x", 3*chunkSize)), 1))
	l.want("a")
	l.append(l.path, append(line("b")[:300], '\n'))
	l.write("c")
	l.want("c")
	if len(l.problems) != 1 || l.problems[0].Line != 2 {
		t.Errorf("problems: %+v, want one on line 2", l.problems)
	}
}

func TestRunWaitsForTheFile(t *testing.T) {
	l := newLog(t)
	ctx, stop := context.WithCancel(t.Context())
	l.follower.Poll = time.Millisecond
	l.follower.Status = func(err error) {
		if errors.Is(err, os.ErrNotExist) {
			l.write("a")
		} else {
			stop()
		}
	}
	if err := l.follower.Run(ctx); err != nil || len(l.read) != 1 {
		t.Errorf("read %q, and returned %v", l.read, err)
	}
}
