package progress

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestBar(t *testing.T) {
	var (
		out strings.Builder
		now time.Time
	)
	bar := newBar(&out, func() time.Time { return now })
	step := func(after time.Duration, done, total int64, want string) {
		t.Helper()
		out.Reset()
		now = now.Add(after)
		if bar.Update(done, total); strings.TrimRight(out.String(), " ") != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
	step(0, 1, 4e9, "")
	step(2*time.Second, 1e9, 4e9, "\rread 1.0 GB of 4.0 GB (25%), 500 MB/s, 6s left")
	step(time.Millisecond, 1e9, 4e9, "")
	step(2*time.Second, 8e6, 0, "\rread 8 MB, 2 MB/s")
	out.Reset()
	if bar.Close(); out.String() != "\r"+strings.Repeat(" ", 46)+"\r" {
		t.Errorf("Close wrote %q", out.String())
	}
	step(time.Second, 2e9, 4e9, "")
}

func TestNothingIsDrawnInAFile(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if New(file).out != nil {
		t.Error("the bar would draw")
	}
}
