package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"taintobserver/detect"
	"taintobserver/internal/present/page"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/report"
	"taintobserver/internal/present/text"
	"taintobserver/internal/replay"
)

func init() { commands = append(commands, newReplayCommand) }

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay PATH...",
		Short: "Read audit logs and print the findings",
		Long: `Read audit logs and print the findings, worst first.

A PATH is a file, a folder, an archive, or - for standard input. The format is
told from the content. Filters narrow what is shown, never what is judged.

Exit status:
  0  it ran
  1  with --fail-on: a shown finding that bad has medium confidence or more
  2  wrong use, or no readable audit event
  3  with --fail-on: no such finding, but node writes or their bodies are missing`,
		Example: `  observer replay /var/log/kubernetes/audit/
  observer replay apiserver-1.log.gz apiserver-2.log.gz --node worker-7 --since 2h
  zcat audit-*.gz | observer replay --output json --fail-on critical -`,
	}
	in := addInputFlags(cmd)
	filters := addFilterFlags(cmd)
	output := addOutputFlag(cmd)
	failOn := addChoice(cmd, "fail-on", "", "", "exit with 1 on a finding of this severity or worse", string(detect.Critical), string(detect.Warning), string(detect.Info))
	all := cmd.Flags().Bool("all", false, "show every finding in full, without grouping repeats")
	htmlPath := cmd.Flags().String("html", "", "also write the findings to `FILE` as a web page that works offline")
	backfill := addBackfillFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := cmp.Or(filters.check(), refuseOverwrite(*htmlPath, paths)); err != nil {
			return err
		}
		result, err := in.replay(cmd, paths)
		if err != nil {
			return err
		}
		shown := filters.apply(cmd, result)
		out := cmd.OutOrStdout()
		if output.value == formatJSON {
			err = printReport(out, shown.Report)
		} else {
			hidden := len(result.Report.Findings) - len(shown.Report.Findings)
			err = text.Report(out, shown.Report, text.Options{Style: text.StyleFor(out), All: *all, Hidden: hidden, Repairs: result.Repairs})
		}
		if err != nil {
			return err
		}
		if err := cmp.Or(writePage(cmd, *htmlPath, shown), backfill(cmd.Context(), result)); err != nil {
			return err
		}
		return failure(shown.Report, detect.Severity(failOn.value))
	}
	return cmd
}

// writePage does nothing without a path.
func writePage(cmd *cobra.Command, path string, result *replay.Result) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := cmp.Or(page.Write(file, result), file.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	warn(cmd, "wrote "+path)
	return nil
}

// failure gives the exit status that --fail-on asks for.
func failure(r report.Report, least detect.Severity) error {
	if least == "" {
		return nil
	}
	failing := 0
	for i := range r.Findings {
		if f := &r.Findings[i]; f.Status != detect.Ignored && f.Severity.Rank() >= least.Rank() && f.Confidence.Rank() >= detect.Medium.Rank() {
			failing++
		}
	}
	switch {
	case failing > 0:
		return exitError{exitFindings, fmt.Sprintf("%s of severity %s or worse", phrase.Count(failing, "finding"), least)}
	case r.Coverage.Blind():
		return exitError{exitBlind, "the log lacks node writes or their bodies, so it cannot show that all is well"}
	}
	return nil
}
