package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"taintobserver/detect"
	"taintobserver/ingest"
	"taintobserver/ingest/files"
	"taintobserver/internal/client"
	"taintobserver/internal/gcpace"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/progress"
	"taintobserver/internal/replay"
)

// inputFlags are shared by the commands that read audit logs.
type inputFlags struct {
	cluster, config string
	snapshots       []string
}

func addInputFlags(cmd *cobra.Command) *inputFlags {
	in := &inputFlags{}
	cmd.Flags().StringVar(&in.cluster, "cluster", "", "`NAME` of the cluster, for logs that do not name it (default \"default\")")
	cmd.Flags().StringVar(&in.config, "config", "", "YAML `FILE` of taint keys, owners, thresholds and ignore rules")
	cmd.Flags().StringArrayVar(&in.snapshots, "snapshot", nil, "`FILE` from 'kubectl get ds,deploy,nodes -A -o json', as the starting state; CLUSTER=FILE for one of several")
	return in
}

// replay reads and judges the logs, showing progress on a terminal.
func (in *inputFlags) replay(cmd *cobra.Command, paths []string) (*replay.Result, error) {
	if len(paths) == 0 {
		return nil, errors.New("name an audit log: a file, a folder, or - for standard input\nSee '" + cmd.CommandPath() + " --help'")
	}
	config := detect.DefaultConfig()
	if in.config != "" {
		var err error
		if config, err = detect.LoadConfig(in.config); err != nil {
			return nil, err
		}
	}
	gcpace.Start()
	bar := progress.New(os.Stderr)
	defer bar.Close()
	return replay.Run(cmd.Context(), paths, replay.Options{
		Files:     files.Options{Options: ingest.Options{FallbackCluster: in.cluster}, Stdin: cmd.InOrStdin(), Progress: bar.Update},
		Config:    config,
		Snapshots: in.snapshots,
	})
}

func unknownNode(result *replay.Result, node string) error {
	if near := phrase.Near(node, result.Nodes()); len(near) > 0 {
		return fmt.Errorf("the logs have no node %q; did you mean %s?", node, strings.Join(near, ", "))
	}
	return fmt.Errorf("the logs have no node %q", node)
}

// archiveFlags are those of the commands that take either files or a server.
type archiveFlags struct {
	*inputFlags
	server *client.Options
}

func addArchiveFlags(cmd *cobra.Command) archiveFlags {
	a := archiveFlags{addInputFlags(cmd), client.AddFlags(cmd.Flags())}
	cmd.Flags().Lookup("cluster").Usage = "`NAME` of the cluster to look in, and of logs that do not name theirs"
	return a
}

func (a archiveFlags) open(cmd *cobra.Command, paths []string) (archive, error) {
	if a.server.Server == "" {
		result, err := a.replay(cmd, paths)
		return replayed{result}, err
	}
	if len(paths) > 0 || a.config != "" || len(a.snapshots) > 0 {
		return nil, errors.New("--server takes the place of files, --config and --snapshot; give one or the other")
	}
	return client.New(*a.server)
}

// needs requires a first argument, and says what that is.
func needs(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return fmt.Errorf("give %s: %s", what, cmd.UseLine())
		}
		return nil
	}
}
