//go:build unix

// Package e2e tests the binary from outside, with real parts around it.
package e2e

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/serverig"
)

var built struct {
	sync.Mutex
	dir, path string
}

func TestMain(m *testing.M) {
	status := m.Run()
	if built.dir != "" {
		os.RemoveAll(built.dir)
	}
	os.Exit(status)
}

// binary builds the observer once for all tests.
func binary(t testing.TB) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	if built.path == "" {
		var err error
		built.dir, err = os.MkdirTemp("", "observer-e2e-")
		testrig.Check(t, err)
		// Copied by another process, since a file that this one holds open for writing cannot be run by its children.
		run(t, "cp", testrig.Observer(t), filepath.Join(built.dir, "observer"))
		built.path = filepath.Join(built.dir, "observer")
	}
	return built.path
}

func serve(t testing.TB, data string, args ...string) *serverig.Server {
	t.Helper()
	return serverig.Start(t, binary(t), append([]string{"--data", data, "--settle", "1s"}, args...)...)
}

// try runs a command, and returns its output, its errors and its exit status.
func try(t testing.TB, program string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		testrig.Check(t, err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// run returns the output of a command that must succeed.
func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	stdout, stderr, status := try(t, program, args...)
	if status != 0 {
		t.Fatalf("%s %q exited with %d:\n%s%s", filepath.Base(program), args, status, stdout, stderr)
	}
	return stdout
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
