package main

import (
	"slices"

	"github.com/spf13/cobra"

	"taintobserver/detect"
	"taintobserver/internal/ask"
	"taintobserver/internal/ci"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/report"
	"taintobserver/internal/present/text"
	"taintobserver/internal/replay"
	"taintobserver/timeline"
)

func init() { commands = append(commands, newWritersCommand) }

func newWritersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "writers PATH...",
		Short: "List every program that writes taints, riskiest first",
		Long: `List every program that writes taints, with its keys, mechanisms, share of
unguarded writes, conflicts, and the lost updates that it caused and suffered.
A controller with unguarded writes is a risk even before it has done harm.
With --taint, --since or --until, only those writes are counted.

Exit status with --fail-on unguarded:
  1  a shown program wrote taints with no guard; people do not count
  3  none did, but the log cannot show that: it lacks bodies, or --writer matches nobody`,
		Example: `  observer writers /var/log/kubernetes/audit/
  observer writers --fail-on unguarded --writer my-operator audit.log
  observer writers --server https://OBSERVER --since 7d`,
	}
	filters := &filterFlags{}
	filters.addTaint(cmd)
	filters.addWriter(cmd)
	filters.addTimes(cmd)
	in, output := addArchiveFlags(cmd), addOutputFlag(cmd)
	failOn := addChoice(cmd, "fail-on", "", "", "exit with 1 if a program writes taints with no guard", "unguarded")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := filters.check(); err != nil {
			return err
		}
		writers, err := countWriters(cmd, in, paths, filters)
		if err != nil {
			return err
		}
		unknown := filters.untimed().UnknownWriters(writersOf(writers.Writers))
		warnAll(cmd, unknown)
		if failOn.value != "" && len(filters.taints) == 0 && !slices.ContainsFunc(writers.Writers, ci.Careless) {
			writers.Coverage.Warnings = append(slices.Clip(writers.Coverage.Warnings), ci.OneIdentityWarning(writers.Writers)...)
		}
		writers.Writers = slices.DeleteFunc(writers.Writers, func(s detect.WriterStats) bool { return !filters.untimed().HasWriter(ci.WriterOf(s)) })
		if out := cmd.OutOrStdout(); output.value == formatJSON {
			err = printJSON(out, writers)
		} else {
			err = text.Writers(out, writers, text.StyleFor(out))
		}
		if err != nil || failOn.value == "" {
			return err
		}
		return unguardedFailure(writers, len(unknown) > 0)
	}
	return cmd
}

func countWriters(cmd *cobra.Command, in archiveFlags, paths []string, filters *filterFlags) (report.Writers, error) {
	server, result, err := in.serverOrReplay(cmd, paths)
	switch {
	case err != nil:
		return report.Writers{}, err
	case server != nil:
		query := filters.query(in.cluster)
		delete(query, "writer")
		return server.WritersWhere(cmd.Context(), query)
	case len(filters.taints) == 0 && filters.since.text == "" && filters.until.text == "":
		writers := slices.DeleteFunc(result.Writers, func(w detect.WriterStats) bool { return result.Log(in.cluster) != nil && w.Cluster != in.cluster })
		return report.Writers{Writers: writers, Coverage: result.Report.Coverage}, nil
	}
	warnAll(cmd, filters.untimed().UnknownKeys(keysOf(result)))
	return ask.FromReplay(result, in.cluster).Writers(cmd.Context(), filters.endingAt(result.Report.Coverage.To))
}

func unguardedFailure(writers report.Writers, writerUnknown bool) error {
	var careless, unseen []string
	for _, s := range writers.Writers {
		if ci.Careless(s) {
			careless = append(careless, s.Writer)
		} else if s.GuardUnknown > 0 && !ci.WriterOf(s).IsPerson() {
			unseen = append(unseen, s.Writer)
		}
	}
	switch blindness := logBlindness(writers.Coverage); {
	case len(careless) > 0:
		return exitError{exitFindings, phrase.List(careless, 5) + " wrote taints with no guard; send metadata.resourceVersion with each write"}
	case blindness != "":
		return exitError{exitBlind, blindness}
	case len(unseen) > 0:
		return exitError{exitBlind, "the log lacks request bodies of " + phrase.List(unseen, 5) + ", so it cannot show that they had a guard"}
	case writerUnknown || len(writers.Writers) == 0:
		return exitError{exitBlind, "the log has no write of taints that matches, so it cannot show that such writes have a guard"}
	}
	return nil
}

func writersOf(stats []detect.WriterStats) []timeline.Writer {
	writers := make([]timeline.Writer, len(stats))
	for i, s := range stats {
		writers[i] = ci.WriterOf(s)
	}
	return writers
}

// keysOf includes keys that were only ever refused, and that a finding is about.
func keysOf(result *replay.Result) []string {
	keys := ask.FromReplay(result, "").Keys()
	for i := range result.Report.Findings {
		keys = append(keys, result.Report.Findings[i].Taint.Key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
