package main

import (
	"github.com/spf13/cobra"

	"taintobserver/internal/present/text"
)

func init() { commands = append(commands, newWritersCommand) }

func newWritersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "writers PATH...",
		Short: "List every program that writes taints, riskiest first",
		Long: `List every program that writes taints, with its keys, mechanisms, share of
unguarded writes, conflicts, and the lost updates that it caused and suffered.
A controller with unguarded writes is a risk even before it has done harm.`,
		Example: `  observer writers /var/log/kubernetes/audit/
  observer writers --server https://OBSERVER`,
	}
	in, output := addArchiveFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		source, err := in.open(cmd, paths)
		if err != nil {
			return err
		}
		writers, err := source.Writers(cmd.Context(), in.cluster)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if output.value == formatJSON {
			return printJSON(out, writers)
		}
		return text.Writers(out, writers, text.StyleFor(out))
	}
	return cmd
}
