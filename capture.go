// Package taintobserver holds the demo's audit log and the runbook. It
// lies here because a package can embed only files below its own folder.
package taintobserver

import _ "embed"

// DemoCapture is the gzipped audit log of a real apiserver, in which an operator erases other programs' taints.
//
//go:embed testdata/audit-logs/stale-snapshot-clobber.jsonl.gz
var DemoCapture string

// Runbook is the Markdown that a server shows at /runbook.
//
//go:embed docs/runbook.md
var Runbook string
