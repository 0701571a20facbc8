package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"taintobserver/test/testrig"
)

func observe(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", "golden", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run the test with -update and read the result:\n%s", name, diff)
	}
}

func TestGoldenReports(t *testing.T) {
	for _, path := range append(testrig.Captures(t), testrig.Capture("field-two")) {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl.gz")
		if name == "busy-fleet" {
			continue
		}
		golden(t, name+".txt", observe(t, "replay", path))
		if name == "real-skyhook" || name == "field-two" {
			continue
		}
		var indented bytes.Buffer
		if err := json.Indent(&indented, []byte(observe(t, "replay", "--output", "json", path)), "", " "); err != nil {
			t.Fatal(err)
		}
		golden(t, name+".json", indented.String())
	}
}

func TestGoldenCommands(t *testing.T) {
	clobber, races := testrig.Capture("stale-snapshot-clobber"), testrig.Capture("other-races")
	for name, args := range map[string][]string{
		"all.txt":               {"replay", "--all", clobber},
		"timeline.txt":          {"timeline", "edge-04", races},
		"timeline.json":         {"timeline", "edge-04", races, "--output", "json"},
		"timeline-replaced.txt": {"timeline", "worker-07", testrig.Capture("healthy")},
		"timeline-hole.txt":     {"timeline", "worker-06", testrig.Capture("healthy")},
		"writers.txt":           {"writers", races},
		"explain.txt":           {"explain", "da3fe807ce5b", clobber},
		"explain.md":            {"explain", "da3fe807ce5b", clobber, "--output", "markdown"},
	} {
		golden(t, name, observe(t, args...))
	}
}

func TestOneOperatorsManyLossesFitTwoScreens(t *testing.T) {
	const twoScreens = 2 * 40
	path := testrig.Capture("real-skyhook")
	if lines := strings.Count(observe(t, "replay", path), "\n"); lines > twoScreens {
		t.Errorf("the story takes %d lines", lines)
	}
	var report struct{ Findings []struct{ ID string } }
	if err := json.Unmarshal([]byte(observe(t, "replay", "-o", "json", path)), &report); err != nil || len(report.Findings) != 56 {
		t.Fatalf("%d findings: %v", len(report.Findings), err)
	}
	all := observe(t, "replay", "--all", path)
	for _, f := range report.Findings {
		if !strings.Contains(all, f.ID) {
			t.Errorf("--all lacks %s", f.ID)
		}
	}
}
