package main

import (
	"compress/gzip"
	"flag"
	"io"
	"os"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"taintobserver/test/testrig"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"observer": main, "gcloud": standInGcloud, "az": standInAz})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("LOGS", testrig.Path("testdata", "audit-logs"))
			env.Setenv("POLICIES", testrig.Path("internal", "policy", "testdata"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": expectStatus, "unpack": unpack},
	})
}

// expectStatus is "status N ARG...": it runs the observer, and wants that exit status.
func expectStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec("observer", args[1:]...); err != nil {
		exit, ok := err.(interface{ ExitCode() int })
		if !ok {
			ts.Fatalf("%v", err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// unpack is "unpack CAPTURE FILE [EDIT...]": it writes a capture as plain text, after the named edits.
func unpack(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.Open(testrig.Capture(args[0]))
	ts.Check(err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	ts.Check(err)
	text, err := io.ReadAll(unzipped)
	ts.Check(err)
	for _, edit := range args[2:] {
		text, err = editLog(text, edit)
		ts.Check(err)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), text, 0o600))
}
