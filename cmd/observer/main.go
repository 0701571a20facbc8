// Command observer reads Kubernetes audit logs, and names the write and the
// writer behind a node's wrong taints.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"taintobserver/internal/present/termtext"
)

// Exit statuses are part of the public contract.
const (
	exitFindings    = 1
	exitUsage       = 2
	exitBlind       = 3
	exitInterrupted = 130
)

// exitError ends the program with a status other than exitUsage.
type exitError struct {
	status  int
	message string
}

func (e exitError) Error() string { return e.message }

// commands is filled by the file of each command.
var commands []func() *cobra.Command

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal a second one kills, even if a read is blocked.
	context.AfterFunc(ctx, stop)
	err := newRootCommand().ExecuteContext(ctx)
	if err == nil {
		return
	}
	exit := exitError{exitUsage, err.Error()}
	if !errors.As(err, &exit) && ctx.Err() != nil {
		exit = exitError{exitInterrupted, "interrupted"}
	}
	fmt.Fprintln(os.Stderr, "observer:", termtext.Block(exit.message))
	os.Exit(exit.status)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "observer",
		Short: "Name the write and the writer behind a node's wrong taints",
		Long: `Taint Observer reads the apiserver's audit log, rebuilds each node's taint
timeline, and names the write and the writer at fault.`,
		Example: `  observer replay /var/log/kubernetes/audit/
  observer timeline worker-7 audit.log
  observer explain 9f2c41d07a3b audit.log`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}
