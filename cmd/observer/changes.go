package main

import (
	"github.com/spf13/cobra"

	"taintobserver/internal/ask"
	"taintobserver/internal/present/text"
)

func init() { commands = append(commands, newChangesCommand) }

const formatCSV = "csv"

func newChangesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "changes PATH...",
		Short: "List every change of a taint or cordon, across all nodes",
		Long:  `List every change of a taint or cordon across all nodes, oldest first, with its writer.`,
		Example: `  observer changes --taint nvidia.com/gpu --since 7d /var/log/kubernetes/audit/
  observer changes --writer 'alice*' --output csv --server https://OBSERVER`,
	}
	filters := &filterFlags{}
	filters.addNode(cmd)
	filters.addTaint(cmd)
	filters.addWriter(cmd)
	filters.addTimes(cmd)
	in, output := addArchiveFlags(cmd), addOutputFlag(cmd, formatCSV)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := filters.check(); err != nil {
			return err
		}
		server, result, err := in.serverOrReplay(cmd, paths)
		if err != nil {
			return err
		}
		var changes ask.Changes
		if server != nil {
			changes, err = server.Changes(cmd.Context(), filters.query(in.cluster))
		} else {
			changes, err = ask.FromReplay(result, in.cluster).Changes(cmd.Context(), filters.endingAt(result.Report.Coverage.To))
		}
		if err != nil {
			return err
		}
		warnAll(cmd, changes.Notes)
		switch out := cmd.OutOrStdout(); output.value {
		case formatJSON:
			return printJSON(out, changes)
		case formatCSV:
			warnOfCoverage(cmd, changes.Coverage.Warnings)
			return changes.WriteCSV(out)
		default:
			return text.Changes(out, changes, text.StyleFor(out))
		}
	}
	return cmd
}
