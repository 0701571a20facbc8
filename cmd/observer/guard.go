package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"taintobserver/internal/guard"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/report"
	"taintobserver/internal/present/termtext"
	"taintobserver/internal/replay"
)

func init() { commands = append(commands, newGuardCommand) }

func newGuardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "guard PATH...",
		Short: "Print admission policies that confine careless writers to their own taints",
		Long: `Print a ValidatingAdmissionPolicy and its binding for each program that wrote
taints with no guard, or caused a lost update. It lets that program change only
its own taint keys. Cordons are not affected. The observer applies nothing.

Each policy is first tried on the log, and the result goes to standard error.
A writer that it would hinder is left out, as are people, the control plane, and
users that several programs share.

The policy warns and audits; with --enforce it denies. A denial is a 422, which
retry-on-conflict does not retry, so the writer's own change may be left undone.`,
		Example: `  observer guard /var/log/kubernetes/audit/ > guard.yaml
  observer guard --enforce --writer my-operator audit.log | kubectl apply -f -`,
	}
	in, filters := addInputFlags(cmd), &filterFlags{}
	filters.addWriter(cmd)
	enforce := cmd.Flags().Bool("enforce", false, "deny such writes, instead of warning")
	output := addChoice(cmd, "output", "o", "yaml", "form of the output", "yaml", formatJSON)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		result, err := in.replay(cmd, paths)
		if err != nil {
			return err
		}
		cluster, err := oneCluster(result, in.cluster)
		if err != nil {
			return err
		}
		all, err := guard.Try(cmd.Context(), result, cluster)
		if err != nil {
			return err
		}
		trials := all[:0]
		for _, t := range all {
			if filters.untimed().HasWriter(t.Identity()) {
				trials = append(trials, t)
			}
		}
		coverage := result.Report.Coverage
		warnAll(cmd, filters.untimed().UnknownWriters(writersOf(result.Writers)))
		warnOfCoverage(cmd, coverage.Warnings)
		if len(trials) == 0 && coverage.Clusters[cluster].Blind() {
			return exitError{exitBlind, "the log lacks node writes or their bodies, so it cannot show which writers need a policy"}
		}
		for _, line := range guard.Summary(trials, *enforce) {
			fmt.Fprintln(cmd.ErrOrStderr(), termtext.Line(line))
		}
		manifests := guard.Manifests(trials, *enforce)
		if output.value == formatJSON {
			return printJSON(cmd.OutOrStdout(), guardDocument{trials, manifests, coverage})
		}
		return guard.WriteYAML(cmd.OutOrStdout(), manifests)
	}
	return cmd
}

type guardDocument struct {
	Writers   []*guard.Trial   `json:"writers"`
	Manifests []guard.Manifest `json:"manifests"`
	Coverage  report.Coverage  `json:"coverage"`
}

// oneCluster returns the named cluster, or the only one.
func oneCluster(result *replay.Result, name string) (string, error) {
	var names []string
	for _, log := range result.Logs {
		if log.Counts.Events == 0 {
			continue
		}
		if log.Name == name {
			return name, nil
		}
		names = append(names, log.Name)
	}
	if len(names) != 1 {
		return "", fmt.Errorf("the logs hold the clusters %s; choose one with --cluster", phrase.List(names, len(names)))
	}
	return names[0], nil
}
