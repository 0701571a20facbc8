package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"taintobserver/detect"
	"taintobserver/ingest"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/text"
)

func init() { commands = append(commands, newExplainCommand) }

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain ID PATH...",
		Short: "Show one finding in full",
		Long: `Show one finding in full. The first few characters of its ID are enough.

--witness writes the few audit events that prove it. They are rebuilt from the
facts that the rules use, so they hold no pod's environment and no Secret.
--anonymize changes node names, users and addresses in that file; taint keys,
workloads, pods, and the service accounts of well-known programs keep their names.`,
		Example: `  observer explain 9f2c41d07a3b audit.log
  observer explain 9f2c audit.log --output markdown > report.md
  observer explain 9f2c audit.log --witness proof.jsonl --anonymize`,
		Args: needs("a finding's id"),
	}
	in, output := addArchiveFlags(cmd), addOutputFlag(cmd, formatMarkdown)
	witnessPath := cmd.Flags().String("witness", "", "write the audit events that prove the finding to `FILE`")
	anonymize := cmd.Flags().Bool("anonymize", false, "change node names, users and addresses in the witness")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *anonymize && *witnessPath == "" {
			return errors.New("--anonymize applies to the file that --witness writes; give both")
		}
		if err := refuseOverwrite(*witnessPath, args[1:]); err != nil {
			return err
		}
		source, err := in.open(cmd, args[1:])
		if err != nil {
			return err
		}
		f, err := source.Finding(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if *witnessPath != "" {
			if err := writeWitness(cmd, source, f, *witnessPath, *anonymize); err != nil {
				return err
			}
		}
		out := cmd.OutOrStdout()
		if output.value == formatJSON {
			return printJSON(out, f)
		}
		list, err := source.Repairs(cmd.Context(), f.Cluster, []string{f.Node})
		if err != nil {
			warn(cmd, "the node's repair is not shown: "+err.Error())
		}
		if output.value == formatMarkdown {
			return text.Markdown(out, f, list.Repairs)
		}
		return text.Explain(out, f, list.Repairs, text.StyleFor(out))
	}
	return cmd
}

func writeWitness(cmd *cobra.Command, source archive, f detect.Finding, path string, anonymize bool) error {
	var events bytes.Buffer
	if err := source.Witness(cmd.Context(), f.ID, anonymize, &events); err != nil {
		return fmt.Errorf("witness: %w", err)
	}
	if err := os.WriteFile(path, events.Bytes(), 0o600); err != nil {
		return err
	}
	message := fmt.Sprintf("wrote %s to %s", phrase.Count(bytes.Count(events.Bytes(), []byte("\n")), "audit event"), path)
	if anonymize {
		message += "; replay that for an anonymous report, since the one printed here is not"
	} else if f.Cluster != ingest.DefaultCluster {
		message += "; replay it with --cluster " + f.Cluster + " for the same id"
	}
	warn(cmd, message)
	return nil
}
