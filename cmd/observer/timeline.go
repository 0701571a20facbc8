package main

import (
	"github.com/spf13/cobra"

	"taintobserver/internal/present/text"
)

func init() { commands = append(commands, newTimelineCommand) }

func newTimelineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "timeline NODE PATH...",
		Short: "Show every change of one node's taints",
		Long: `Show every change and rejected attempt of one node's taints, with its time,
resourceVersion, writer, mechanism and guard, and the findings in place.`,
		Example: `  observer timeline worker-7 /var/log/kubernetes/audit/
  observer timeline worker-7 --server https://OBSERVER --cluster prod`,
		Args: needs("a node's name"),
	}
	in, output := addArchiveFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := in.open(cmd, args[1:])
		if err != nil {
			return err
		}
		t, err := source.Timeline(cmd.Context(), in.cluster, args[0])
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if output.value == formatJSON {
			return printJSON(out, t)
		}
		return text.Timeline(out, t, text.StyleFor(out))
	}
	return cmd
}
