package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"taintobserver/detect"
	"taintobserver/internal/client"
	"taintobserver/internal/present/termtext"
	"taintobserver/internal/serve/auth"
	"taintobserver/internal/serve/server"
)

func init() { commands = append(commands, newAckCommand) }

func newAckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ack ID",
		Short: "Acknowledge a finding on a server, so that it stops alerting",
		Long: `Ack says that somebody is working on a finding. The finding keeps its status, and
no longer alerts. The token needs the right "ack", and its name is recorded.

With no --server it asks http://` + server.DefaultAddress + `.`,
		Example: `  observer ack 9f2c41d07a3b --reason "fix is in review" --server https://observer.example.com:9740
  observer ack 9f2c41d07a3b --undo --server https://observer.example.com:9740`,
		Args: cobra.MatchAll(needs("a finding's id"), cobra.MaximumNArgs(1)),
	}
	reason := cmd.Flags().String("reason", "", "`TEXT` that says why the alert may stop")
	undo := cmd.Flags().Bool("undo", false, "take the acknowledgement back")
	remote := client.AddFlags(cmd.Flags())
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *reason == "" && !*undo {
			return errors.New("give --reason TEXT, or --undo")
		}
		remote.FromEnvironment()
		remote.Server, remote.Right = cmp.Or(remote.Server, "http://"+server.DefaultAddress), auth.Ack
		c, err := client.New(*remote)
		if err != nil {
			return err
		}
		var f detect.Finding
		outcome := "is acknowledged, and does not alert"
		if *undo {
			outcome = "is not acknowledged"
			f, err = c.Unacknowledge(cmd.Context(), args[0])
		} else {
			f, err = c.Acknowledge(cmd.Context(), args[0], *reason)
		}
		if err != nil {
			return err
		}
		if output.value == formatJSON {
			return printJSON(cmd.OutOrStdout(), f)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), termtext.Line(fmt.Sprintf("Finding %s (%s on %s) %s. It is still %s.", f.ID, f.Kind, f.Node, outcome, f.Status)))
		return err
	}
	return cmd
}
