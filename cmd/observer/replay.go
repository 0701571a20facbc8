package main

import "github.com/spf13/cobra"

func init() { commands = append(commands, newReplayCommand) }

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay PATH...",
		Short: "Read audit logs and print the findings",
		Long: `Read audit logs and print the findings, worst first.

A PATH is a file, a folder, an archive, or - for standard input. The format is
told from the content. eks://CLUSTER, gke://PROJECT/CLUSTER and
aks://WORKSPACE/CLUSTER are read with your own aws, gcloud or az: the last two
hours, or from --since. CLUSTER=PATH names a log's cluster.

Filters narrow what is shown, never what is judged.

Exit status:
  0  it ran
  1  with --fail-on: a shown finding that bad has medium confidence or more
  2  wrong use, or no readable audit event
  3  with --fail-on: no such finding, but node writes or their bodies are missing`,
		Example: `  observer replay /var/log/kubernetes/audit/
  observer replay eks://prod --since 7d
  observer replay apiserver-1.log.gz apiserver-2.log.gz --node worker-7 --since 2h
  zcat audit-*.gz | observer replay --output json --fail-on critical -`,
	}
	flags := addReportFlags(cmd)
	in := addInputFlags(cmd)
	backfill := addBackfillFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := flags.prepare(cmd, paths); err != nil {
			return err
		}
		result, err := in.replay(cmd, paths)
		if err != nil {
			return err
		}
		in.warnOfUnusedConfig(cmd, result)
		blindness := logBlindness(result.Report.Coverage)
		shown, err := flags.printResult(cmd, result, blindness)
		if err != nil {
			return err
		}
		if err := backfill(cmd.Context(), result); err != nil {
			return err
		}
		return flags.failure(shown, blindness)
	}
	return cmd
}
