package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"taintobserver/test/testrig"
)

// outcome is what one run of the program gave.
type outcome struct {
	t              testing.TB
	stdout, stderr string
	status         int
}

// run starts the observer that TestMain put on PATH.
func run(t testing.TB, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "observer", args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		testrig.Check(t, err)
	}
	return outcome{t, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// want checks the status, and that each text is on one of the two outputs, however it was wrapped.
func (o outcome) want(status int, texts ...string) outcome {
	o.t.Helper()
	if o.status != status {
		o.t.Fatalf("exit status %d, want %d\n%s%s", o.status, status, o.stdout, o.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(o.stdout+o.stderr), " "), text) {
			o.t.Errorf("no %q in:\n%s%s", text, o.stdout, o.stderr)
		}
	}
	return o
}

func runJSON[T any](t *testing.T, args ...string) T {
	t.Helper()
	var document T
	testrig.Check(t, json.Unmarshal([]byte(run(t, append(args, "--output", "json")...).want(0).stdout), &document))
	return document
}
