package main

import (
	"net/url"

	"github.com/spf13/cobra"

	"taintobserver/internal/ask"
	"taintobserver/internal/present/text"
)

func init() { commands = append(commands, newTaintsCommand) }

const formatConfig = "config"

func newTaintsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "taints PATH...",
		Short: "List each taint key, who adds and removes it, and how long nodes hold it",
		Long: `List each taint key with its class, who adds and removes it, and how long nodes
hold it. A class comes from the catalogue or --config, or is learned from the
nodes. --output config drafts a config for the learned keys.`,
		Example: `  observer taints /var/log/kubernetes/audit/
  observer taints --output config audit.log > observer.yaml`,
	}
	in, output := addArchiveFlags(cmd), addOutputFlag(cmd, formatConfig)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		server, result, err := in.serverOrReplay(cmd, paths)
		if err != nil {
			return err
		}
		var taints ask.Taints
		if server != nil {
			taints, err = server.Taints(cmd.Context(), url.Values{"cluster": {in.cluster}})
		} else {
			in.warnOfUnusedConfig(cmd, result)
			taints, err = ask.FromReplay(result, in.cluster).Taints(cmd.Context())
		}
		if err != nil {
			return err
		}
		switch out := cmd.OutOrStdout(); output.value {
		case formatJSON:
			return printJSON(out, taints)
		case formatConfig:
			warnOfCoverage(cmd, taints.Coverage.Warnings)
			return taints.WriteConfig(out)
		default:
			return text.Taints(out, taints, text.StyleFor(out))
		}
	}
	return cmd
}
