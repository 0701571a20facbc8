package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"taintobserver/detect"
	"taintobserver/internal/client"
	"taintobserver/internal/present/report"
	"taintobserver/internal/repair"
)

func init() { commands = append(commands, newFindingsCommand) }

func newFindingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "findings --server URL",
		Short: "List the findings of a running observer",
		Long: `List the findings of a running observer, worst first, with the filters, outputs
and exit statuses of replay. A span such as --since 2h counts back from now.
With PATH... in place of --server, it is the same as replay.`,
		Example: `  observer findings --server https://OBSERVER --since 7d
  observer findings --server https://OBSERVER --writer '*karpenter*' --output json`,
	}
	flags := addReportFlags(cmd)
	in := addArchiveFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := flags.prepare(cmd, paths); err != nil {
			return err
		}
		server, result, err := in.serverOrReplay(cmd, paths)
		if err != nil {
			return err
		}
		if server != nil {
			return flags.printServer(cmd, server, in.cluster)
		}
		blindness := logBlindness(result.Report.Coverage)
		shown, err := flags.printResult(cmd, result, blindness)
		if err != nil {
			return err
		}
		return flags.failure(shown, blindness)
	}
	return cmd
}

// unjudgedCodes are the warnings by which a server says that it is behind its events.
var unjudgedCodes = []string{"not-judging", "judging-fails", "held", "settling"}

func (f *reportFlags) printServer(cmd *cobra.Command, server *client.Client, cluster string) error {
	if f.htmlPath != "" {
		return errors.New("--html needs the logs themselves; a server shows the same page at its own address")
	}
	query := f.query(cluster)
	delete(query, "taint")
	delete(query, "writer")
	query["kind"] = f.kinds
	query.Set("minConfidence", f.minConfidence.value)
	r, err := server.Findings(cmd.Context(), query)
	if err != nil {
		return err
	}
	fetched := len(r.Findings)
	r.Findings = append([]detect.Finding{}, f.shown(r.Findings, f.untimed())...)
	if len(r.Findings) == 0 {
		// An empty list may come from a typo. The server names near matches for a node.
		for _, node := range f.nodes {
			if _, err := server.Timeline(cmd.Context(), cluster, node); err != nil {
				warn(cmd, err.Error())
			}
		}
	}
	var repairs repair.List
	if f.output.value == formatText && slices.ContainsFunc(r.Findings, func(f detect.Finding) bool { return f.Status == detect.Open }) {
		if repairs, err = server.Repairs(cmd.Context(), cluster, nil); err != nil {
			warn(cmd, "the commands that mend nodes are left out: "+err.Error())
		}
	}
	blindness := logBlindness(r.Coverage)
	if slices.ContainsFunc(r.Coverage.Warnings, func(w report.Warning) bool { return slices.Contains(unjudgedCodes, w.Code) }) {
		blindness = "the server has not judged all that it received, so it cannot show that all is well"
	}
	if err := f.print(cmd, r, fetched-len(r.Findings), repairs.Repairs, blindness); err != nil {
		return err
	}
	return f.failure(r, blindness)
}
