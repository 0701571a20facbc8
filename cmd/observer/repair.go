package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"taintobserver/internal/present/text"
	"taintobserver/internal/repair"
)

func init() { commands = append(commands, newRepairCommand) }

func newRepairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair PATH...",
		Short: "Print the kubectl commands that mend damaged nodes",
		Long: `Print one kubectl patch for each damaged node, which mends all of its open
findings at once. The observer runs nothing itself.

Each patch first tests the node's uid and its taints as the log last showed
them, so it fails, and changes nothing, if the node has changed since. What is
not safe to change is listed, with the reason and what to check.`,
		Example: `  observer repair /var/log/kubernetes/audit/
  observer repair --server https://OBSERVER --node worker-7`,
	}
	in, output := addArchiveFlags(cmd), addOutputFlag(cmd)
	nodes := cmd.Flags().StringSlice("node", nil, "show only the node `NAME`; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		source, err := in.open(cmd, paths)
		if err != nil {
			return err
		}
		list, err := source.Repairs(cmd.Context(), in.cluster, *nodes)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if output.value == formatJSON {
			return printJSON(out, list)
		}
		return text.Repairs(out, list, text.StyleFor(out))
	}
	return cmd
}

func (r replayed) Repairs(_ context.Context, cluster string, nodes []string) (repair.List, error) {
	list := repair.List{Repairs: []repair.Repair{}, Coverage: r.result.Report.Coverage}
	for _, node := range nodes {
		if len(r.result.ClustersWith(node)) == 0 {
			return list, unknownNode(r.result, node)
		}
	}
	for _, plan := range r.result.Repairs {
		if (plan.Cluster == cluster || r.result.Log(cluster) == nil) && (len(nodes) == 0 || slices.Contains(nodes, plan.Node)) {
			list.Repairs = append(list.Repairs, plan)
		}
	}
	return list, nil
}
