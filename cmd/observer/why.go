package main

import (
	"net/url"

	"github.com/spf13/cobra"

	"taintobserver/internal/ask"
	"taintobserver/internal/present/text"
)

func init() { commands = append(commands, newWhyCommand) }

func newWhyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why",
		Short: "Say why a pod or a node is as it is, and who did it",
		Args:  cobra.NoArgs,
		Example: `  observer why pod default/web-1 eks://prod
  observer why node worker-7 --server https://OBSERVER`,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newWhyPodCommand(), newWhyNodeCommand())
	return cmd
}

func newWhyPodCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pod NAMESPACE/NAME PATH...",
		Aliases: []string{"pods", "po"},
		Short:   "Say which taint evicted a pod, keeps it Pending, or let it onto a node",
		Long: `Say which taint evicted a pod, keeps it Pending, or was removed just before it
was scheduled, with who did that, when, and who should undo it.

The name of a Deployment, DaemonSet, StatefulSet or Job finds its pods.`,
		Example: `  observer why pod default/web-1 /var/log/kubernetes/audit/
  observer why pod kube-system/cilium eks://prod --since 6h`,
		Args: needs("a pod's NAMESPACE/NAME"),
	}
	in, output := addArchiveFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return answerWhy(cmd, in, output, args[1:], url.Values{"pod": {args[0]}}, func(a *ask.Archive) (ask.Why, error) {
			return a.WhyPod(cmd.Context(), args[0])
		})
	}
	return cmd
}

func newWhyNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "node NAME PATH...",
		Aliases: []string{"nodes", "no"},
		Short:   "Say who set each taint and cordon of a node, and who should remove it",
		Long: `Show each taint and cordon that a node has: who set it and when, who normally
removes it, how long that takes on other nodes, and the DaemonSets that it keeps off.`,
		Example: `  observer why node worker-7 /var/log/kubernetes/audit/
  observer why node worker-7 --at "2026-03-01 14:05" --server https://OBSERVER`,
		Args: needs("a node's name"),
	}
	var at moment
	cmd.Flags().Var(&at, "at", "show the node as it was at this time: RFC 3339, a UTC date and time, or a span such as 2h before the log's end")
	in, output := addArchiveFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query := url.Values{"node": {args[0]}, "at": {at.parameter()}}
		return answerWhy(cmd, in, output, args[1:], query, func(a *ask.Archive) (ask.Why, error) {
			return a.WhyNode(cmd.Context(), args[0], at.resolve(a.Coverage.To))
		})
	}
	return cmd
}

func answerWhy(cmd *cobra.Command, in archiveFlags, output *choice, paths []string, query url.Values, fromLogs func(*ask.Archive) (ask.Why, error)) error {
	server, result, err := in.serverOrReplay(cmd, paths)
	if err != nil {
		return err
	}
	var why ask.Why
	if query.Set("cluster", in.cluster); server != nil {
		why, err = server.Why(cmd.Context(), query)
	} else {
		why, err = fromLogs(ask.FromReplay(result, in.cluster))
	}
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if output.value == formatJSON {
		return printJSON(out, why)
	}
	return text.Why(out, why, text.StyleFor(out))
}
