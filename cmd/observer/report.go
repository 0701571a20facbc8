package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"taintobserver/detect"
	"taintobserver/internal/ask"
	"taintobserver/internal/ci"
	"taintobserver/internal/present/page"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/report"
	"taintobserver/internal/present/text"
	"taintobserver/internal/repair"
	"taintobserver/internal/replay"
)

const formatJUnit = "junit"

// reportFlags are the filters and outputs of the commands that list findings: replay, findings and scan.
type reportFlags struct {
	filterFlags
	kinds                         []string
	minConfidence, output, failOn *choice
	all                           bool
	htmlPath, baselinePath        string
	baseline                      ci.Baseline
}

func addReportFlags(cmd *cobra.Command) *reportFlags {
	f := &reportFlags{output: addOutputFlag(cmd, formatJUnit)}
	f.addNode(cmd)
	f.addTaint(cmd)
	f.addWriter(cmd)
	f.addTimes(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.kinds, "kind", nil, "show only this `KIND`: "+strings.Join(kindNames(), ", "))
	completeWith(cmd, "kind", kindNames())
	f.minConfidence = addChoice(cmd, "min-confidence", "", string(detect.Low), "hide findings below this confidence", string(detect.Low), string(detect.Medium), string(detect.High))
	f.failOn = addChoice(cmd, "fail-on", "", "", "exit with 1 on a finding of this severity or worse", string(detect.Critical), string(detect.Warning), string(detect.Info))
	flags.StringVar(&f.baselinePath, "baseline", "", "`FILE` of an earlier --output json; a kind of fault that the same writer had there does not fail")
	flags.BoolVar(&f.all, "all", false, "show every finding in full, without grouping repeats")
	flags.StringVar(&f.htmlPath, "html", "", "also write the findings to `FILE` as a web page that works offline")
	return f
}

func kindNames() []string {
	var names []string
	for _, kind := range detect.Kinds() {
		names = append(names, string(kind))
	}
	return names
}

// prepare finds wrong use before any log is read.
func (f *reportFlags) prepare(cmd *cobra.Command, paths []string) (err error) {
	for _, kind := range f.kinds {
		if !slices.Contains(kindNames(), kind) {
			return fmt.Errorf("unknown kind %q: want one of %s", kind, strings.Join(kindNames(), ", "))
		}
	}
	if f.baselinePath != "" {
		if f.baseline, err = ci.LoadBaseline(f.baselinePath); err == nil && !f.gates() {
			warn(cmd, "--baseline changes nothing without --fail-on or --output junit")
		}
	}
	return cmp.Or(err, f.check(), refuseOverwrite(f.htmlPath, paths))
}

// gates reports whether a build depends on the outcome.
func (f *reportFlags) gates() bool { return f.failOn.value != "" || f.output.value == formatJUnit }

func (f *reportFlags) shown(findings []detect.Finding, filter ask.Filter) []detect.Finding {
	hidden := func(finding detect.Finding) bool {
		return !filter.HasFinding(&finding) || finding.Confidence.Rank() < detect.Confidence(f.minConfidence.value).Rank() ||
			len(f.kinds) > 0 && !slices.Contains(f.kinds, string(finding.Kind))
	}
	if !slices.ContainsFunc(findings, hidden) {
		return findings
	}
	return slices.DeleteFunc(slices.Clone(findings), hidden)
}

// logBlindness says why a log cannot show that all is well, or is empty.
func logBlindness(c report.Coverage) string {
	if c.Blind() {
		return "the log lacks node writes or their bodies, so it cannot show that all is well"
	}
	if slices.ContainsFunc(c.Warnings, func(w report.Warning) bool { return w.Code == replay.ProviderFailed }) {
		return "the provider did not return a part of the log, so it cannot show that all is well"
	}
	return ""
}

// printResult writes the findings that the filters let through, and returns those.
func (f *reportFlags) printResult(cmd *cobra.Command, result *replay.Result, blindness string) (report.Report, error) {
	for _, node := range f.nodes {
		if len(result.ClustersWith(node)) == 0 {
			warn(cmd, unknownNode(result, node).Error())
		}
	}
	filter := f.endingAt(result.Report.Coverage.To)
	if len(f.taints) > 0 {
		warnAll(cmd, filter.UnknownKeys(keysOf(result)))
	}
	warnAll(cmd, filter.UnknownWriters(writersOf(result.Writers)))
	shown := *result
	shown.Report.Findings = f.shown(result.Report.Findings, filter)
	if f.gates() && f.failing(shown.Report, detect.Severity(cmp.Or(f.failOn.value, string(detect.Info)))) == 0 {
		weak := slices.Concat(ci.StillWaitingWarning(result.Waiting), ci.OneIdentityWarning(result.Writers))
		shown.Report.Coverage.Warnings = append(slices.Clip(shown.Report.Coverage.Warnings), weak...)
		if f.output.value != formatText {
			warnOfCoverage(cmd, weak)
		}
	}
	if err := f.print(cmd, shown.Report, len(result.Report.Findings)-len(shown.Report.Findings), result.Repairs, blindness); err != nil {
		return shown.Report, err
	}
	return shown.Report, writePage(cmd, f.htmlPath, &shown, inputsOf(cmd, result))
}

func (f *reportFlags) print(cmd *cobra.Command, r report.Report, hidden int, repairs []repair.Repair, blindness string) error {
	out := cmd.OutOrStdout()
	switch f.output.value {
	case formatJSON:
		return printReport(out, r)
	case formatJUnit:
		return ci.WriteJUnit(out, r, f.baseline, blindness)
	}
	return text.Report(out, r, text.Options{Style: text.StyleFor(out), All: f.all, Hidden: hidden, Repairs: repairs})
}

// inputsOf gives --since as a time, since a span would soon miss the events of this report. A flag that the command lacks stays empty.
func inputsOf(cmd *cobra.Command, result *replay.Result) page.Inputs {
	flags := cmd.Flags()
	in := page.Inputs{Paths: flags.Args()}
	in.Cluster, _ = flags.GetString("cluster")
	in.Config, _ = flags.GetString("config")
	in.Snapshots, _ = flags.GetStringArray("snapshot")
	if paths, _ := replay.ParsePaths(in.Paths); slices.ContainsFunc(paths, func(p replay.Path) bool { return p.Cloud != nil }) {
		in.Since = result.Report.Coverage.From.Format(time.RFC3339)
	}
	return in
}

// writePage does nothing without a path.
func writePage(cmd *cobra.Command, path string, result *replay.Result, inputs page.Inputs) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := cmp.Or(page.Write(cmd.Context(), file, result, inputs), file.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	warn(cmd, "wrote "+path)
	return nil
}

func (f *reportFlags) failing(r report.Report, least detect.Severity) int {
	failing := 0
	for i := range r.Findings {
		if finding := &r.Findings[i]; ci.Counts(finding, least) && !f.baseline.Has(finding) {
			failing++
		}
	}
	return failing
}

// failure gives the exit status that --fail-on asks for.
func (f *reportFlags) failure(r report.Report, blindness string) error {
	least := detect.Severity(f.failOn.value)
	switch failing := f.failing(r, least); {
	case least == "":
	case failing > 0 && f.baseline != nil:
		var fresh []string
		for i := range r.Findings {
			if finding := &r.Findings[i]; ci.Counts(finding, least) && !f.baseline.Has(finding) {
				fresh = append(fresh, finding.ID)
			}
		}
		return exitError{exitFindings, fmt.Sprintf("%s of severity %s or worse, of a kind that is not in the baseline: %s", phrase.Count(failing, "finding"), least, phrase.List(fresh, 5))}
	case failing > 0:
		return exitError{exitFindings, fmt.Sprintf("%s of severity %s or worse", phrase.Count(failing, "finding"), least)}
	case blindness != "":
		return exitError{exitBlind, blindness}
	}
	return nil
}
