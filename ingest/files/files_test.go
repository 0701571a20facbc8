package files_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"taintobserver/ingest"
	"taintobserver/ingest/files"
	"taintobserver/test/testrig"
	"taintobserver/timeline"
)

type tree map[string][]byte

func logOf(node string) []byte {
	return fmt.Appendf(nil, `{"auditID":"a1","verb":"delete","requestURI":"/api/v1/nodes/%s","responseStatus":{"code":200},"stageTimestamp":"2026-03-01T10:00:00Z"}`+"\n", node)
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	_, _ = z.Write(data)
	_ = z.Close()
	return out.Bytes()
}

func tarred(members tree) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	_ = w.WriteHeader(&tar.Header{Name: "logs/", Typeflag: tar.TypeDir})
	for _, name := range slices.Sorted(maps.Keys(members)) {
		_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(members[name]))})
		_, _ = w.Write(members[name])
	}
	_ = w.Close()
	return out.Bytes()
}

func zipped(members tree) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member, _ := w.Create(name)
		_, _ = member.Write(members[name])
	}
	_ = w.Close()
	return out.Bytes()
}

func folder(t *testing.T, content tree) string {
	dir := t.TempDir()
	for name, data := range content {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

type outcome struct {
	files.Summary
	nodes            string
	unreadable, gaps int
	err              error
}

func read(t testing.TB, opts files.Options, paths ...string) (o outcome) {
	var collector ingest.Collector
	o.Summary, o.err = files.Read(t.Context(), paths, opts, &collector)
	for _, log := range collector.Clusters() {
		o.nodes += strings.Join(log.Nodes(), " ")
		o.unreadable += int(log.Counts.Unreadable)
		for _, f := range log.Shared {
			if f.Kind == timeline.KindGap {
				o.gaps++
			}
		}
	}
	return o
}

func TestFolder(t *testing.T) {
	dir := folder(t, tree{
		"audit (1) [prod] é.txt": logOf("a"),
		"deep/not-really.zip":    gzipped(logOf("b")),
		"must-gather.tar.gz":     gzipped(tarred(tree{"logs/audit.log.gz": gzipped(logOf("c")), "../timestamp": []byte("March 1\n"), "inner.zip": zipped(tree{"x": logOf("d")})})),
		"export.zip":             zipped(tree{"a.json": logOf("e"), "inner.tar": tarred(tree{"x": logOf("f")})}),
		"empty":                  nil,
		"query.xlsx":             zipped(tree{"xl/workbook.xml": nil}),
	})
	var done, total int64
	o := read(t, files.Options{Stdin: bytes.NewReader(nil), Progress: func(d, t int64) { done, total = d, t }}, dir)
	if o.err != nil || o.nodes != "a b c d e f" || o.Files != 6 || o.unreadable != 0 {
		t.Errorf("got %+v", o)
	}
	var skipped []string
	for _, p := range o.Skipped {
		skipped = append(skipped, filepath.ToSlash(strings.TrimPrefix(p.Source, dir))+": "+p.Cause)
	}
	want := []string{
		"/empty: it looks like an empty file",
		`/must-gather.tar.gz/../timestamp: it looks like text that begins "March 1"`,
		"/query.xlsx: it is an Excel workbook; export the query as CSV",
	}
	if !slices.Equal(skipped, want) {
		t.Errorf("skipped %q", skipped)
	}
	if done != total || total == 0 {
		t.Errorf("progress ended at %d of %d", done, total)
	}
}

func TestLinks(t *testing.T) {
	logs, other := folder(t, tree{"a.log": logOf("a")}), folder(t, tree{"b.log": logOf("b")})
	link := filepath.Join(other, "link")
	err := errors.Join(os.Symlink(logs, link), os.Symlink(filepath.Join(other, "b.log"), filepath.Join(logs, "b.log")), os.Symlink(logs, filepath.Join(logs, "loop")))
	if err != nil {
		testrig.Missing(t, "no symbolic links: %v", err)
	}
	if o := read(t, files.Options{}, link); o.err != nil || o.nodes != "a b" || len(o.Skipped) != 1 {
		t.Errorf("got %+v", o)
	}
}

func TestStandardInput(t *testing.T) {
	for _, data := range [][]byte{logOf("a"), zipped(tree{"x": logOf("a")}), gzipped(tarred(tree{"x": logOf("a")}))} {
		if o := read(t, files.Options{Stdin: bytes.NewReader(data)}, "-"); o.err != nil || o.nodes != "a" {
			t.Errorf("got %+v", o)
		}
	}
}

func TestCutArchivesLeaveAGap(t *testing.T) {
	archive := tarred(tree{"1": logOf("a"), "2": slices.Concat(logOf("b"), logOf("c"))})
	inC := bytes.Index(archive, logOf("c")) + 10
	for name, c := range map[string]struct {
		data  []byte
		nodes string
	}{
		"in a member":           {archive[:inC], "a b"},
		"in a header":           {archive[:bytes.Index(archive, logOf("b"))-100], "a"},
		"under gzip":            {append(gzipped(archive[:inC]), gzipped(archive[inC:])[:11]...), "a b"},
		"a zip with no listing": {zipped(tree{"x": logOf("z")})[:100], ""},
	} {
		t.Run(name, func(t *testing.T) {
			o := read(t, files.Options{}, folder(t, tree{"0.log": logOf("0"), "archive": c.data}))
			if o.err != nil || o.nodes != strings.TrimSpace("0 "+c.nodes) || o.unreadable != 1 || o.gaps != 1 {
				t.Errorf("got %+v", o)
			}
		})
	}
}

func TestACutReachesTheNextFile(t *testing.T) {
	during := func(minutes ...int) (log []byte) {
		for _, minute := range minutes {
			log = append(log, bytes.Replace(logOf("a"), []byte("10:00"), fmt.Appendf(nil, "10:%02d", minute), 1)...)
		}
		return log
	}
	torn := logOf("a")[:30]
	cut := append(during(1, 5), torn...)
	for want, content := range map[string]tree{
		"05 to 05": {"cut": cut},
		"05 to 20": {"cut": cut, "rotated": during(20, 30), "other-apiserver": during(2, 40)},
		"05 to 40": {"cut": cut, "other-apiserver": during(2, 40)},
		"01 to 01": {"newest-first": append(during(5, 1), torn...)},
	} {
		var collector ingest.Collector
		if _, err := files.Read(t.Context(), []string{folder(t, content)}, files.Options{}, &collector); err != nil {
			t.Fatal(err)
		}
		if gaps := collector.Clusters()[0].Shared; len(gaps) != 1 || gaps[0].Received.Format("04 to ")+gaps[0].Completed.Format("04") != want {
			t.Errorf("got %d gaps, or not the one from %s", len(gaps), want)
		}
	}
}

func TestErrors(t *testing.T) {
	nested := logOf("a")
	for range 5 {
		nested = tarred(tree{"x": nested})
	}
	for cause, path := range map[string]string{
		"missing.log":                  filepath.Join(t.TempDir(), "missing.log"),
		"no files in":                  t.TempDir(),
		"looks like an HTML":           folder(t, tree{"login": []byte("<html>")}),
		"none of 2 files":              folder(t, tree{"a": nil, "b": nil}),
		"nested more than 4 deep":      folder(t, tree{"a": nested}),
		"zip data is corrupt":          folder(t, tree{"a": zipped(tree{"x": logOf("a")})[:100]}),
		"an audit log, but the JSON e": folder(t, tree{"a": logOf("a")[:60]}),
	} {
		if err := read(t, files.Options{}, path).err; err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestCancelEndsAReadThatBlocks(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	pipe, writer := io.Pipe()
	defer writer.Close()
	go func() {
		_, _ = writer.Write(logOf("a"))
		cancel()
	}()
	if _, err := files.Read(ctx, []string{"-"}, files.Options{Stdin: pipe}, new(ingest.Collector)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzArchives(f *testing.F) {
	members := tree{"a": logOf("a"), "b.gz": gzipped(logOf("b"))}
	for _, seed := range [][]byte{tarred(members), zipped(members), gzipped(tarred(members)), tarred(tree{"z": zipped(members)})} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// Damage is reported, and never stops the reading of what follows.
		o := read(t, files.Options{Stdin: bytes.NewReader(data)}, "-")
		if (o.err == nil) != (o.Files > 0) || o.err != nil && strings.HasPrefix(o.err.Error(), "read ") {
			t.Errorf("got %+v", o)
		}
	})
}
