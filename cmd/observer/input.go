package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"taintobserver/detect"
	"taintobserver/ingest"
	"taintobserver/ingest/files"
	"taintobserver/internal/client"
	"taintobserver/internal/cloudlog"
	"taintobserver/internal/gcpace"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/progress"
	"taintobserver/internal/replay"
)

// inputFlags are shared by the commands that read audit logs.
type inputFlags struct {
	cluster, config string
	snapshots       []string
	// since is set only for a command that has no filter of that name.
	since moment
}

func addInputFlags(cmd *cobra.Command) *inputFlags {
	in := &inputFlags{}
	cmd.Flags().StringVar(&in.cluster, "cluster", "", "`NAME` of the cluster, for logs that do not name it (default \"default\")")
	cmd.Flags().StringVar(&in.config, "config", "", "YAML `FILE` of taint keys, owners, thresholds and ignore rules")
	cmd.Flags().StringArrayVar(&in.snapshots, "snapshot", nil, "`FILE` from 'kubectl get ds,deploy,nodes -A -o json', as the starting state; CLUSTER=FILE for one of several")
	if cmd.Flags().Lookup("since") == nil {
		cmd.Flags().Var(&in.since, "since", "read eks://, gke:// and aks:// from this time on, or for a span such as 6h or 7d (default 2h)")
	}
	return in
}

// replay reads and judges the logs, showing progress on a terminal.
func (in *inputFlags) replay(cmd *cobra.Command, paths []string) (*replay.Result, error) {
	if len(paths) == 0 {
		return nil, errors.New("name an audit log: a file, a folder, or - for standard input\nSee '" + cmd.CommandPath() + " --help'")
	}
	config, err := loadConfig(in.config)
	if err != nil {
		return nil, err
	}
	parsed, err := replay.ParsePaths(paths)
	if err != nil {
		return nil, err
	}
	if in.since.text != "" && !slices.ContainsFunc(parsed, func(p replay.Path) bool { return p.Cloud != nil }) {
		warn(cmd, "in this command --since applies only to eks://, gke:// and aks://; files are read whole")
	}
	gcpace.Start()
	bar := progress.New(os.Stderr)
	defer bar.Close()
	cloud := cloudRange(cmd, time.Now())
	cloud.Progress = bar.Show
	return replay.Run(cmd.Context(), paths, replay.Options{
		Files:     files.Options{Options: ingest.Options{FallbackCluster: in.cluster}, Stdin: cmd.InOrStdin(), Progress: bar.Update},
		Cloud:     cloud,
		Config:    config,
		Snapshots: in.snapshots,
	})
}

// loadConfig gives the defaults for no path.
func loadConfig(path string) (*detect.Config, error) {
	if path == "" {
		return detect.DefaultConfig(), nil
	}
	return detect.LoadConfig(path)
}

const (
	defaultRange = 2 * time.Hour
	// The rules need the writes before a range, and the time after it in which a taint becomes overdue.
	historyBefore, historyAfter = time.Hour, 30 * time.Minute
)

// cloudRange is the time to ask a provider for, by whichever of --since, --until and --at the command has.
func cloudRange(cmd *cobra.Command, now time.Time) cloudlog.Options {
	given := func(name string) time.Time {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			return flag.Value.(*moment).resolve(now)
		}
		return time.Time{}
	}
	until := cmp.Or(given("until"), given("at"), now)
	from := cmp.Or(given("since"), until.Add(-defaultRange))
	return cloudlog.Options{From: from.Add(-historyBefore), To: slices.MinFunc([]time.Time{until.Add(historyAfter), now}, time.Time.Compare)}
}

// warnOfUnusedConfig points at likely typos.
func (in *inputFlags) warnOfUnusedConfig(cmd *cobra.Command, result *replay.Result) {
	if in.config == "" {
		return
	}
	for _, entry := range result.Config.Unmatched(keysOf(result), writersOf(result.Writers), result.Report.Findings) {
		warn(cmd, in.config+": "+entry+" in these logs")
	}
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

// serverOrReplay returns one of the two.
func (a archiveFlags) serverOrReplay(cmd *cobra.Command, paths []string) (*client.Client, *replay.Result, error) {
	if len(paths) == 0 {
		if a.server.FromEnvironment(); a.server.Server == "" {
			return nil, nil, errors.New("name an audit log: a file, a folder, or - for standard input; or give --server URL, or set OBSERVER_SERVER\nSee '" + cmd.CommandPath() + " --help'")
		}
	}
	if a.server.Server == "" {
		result, err := a.replay(cmd, paths)
		return nil, result, err
	}
	if len(paths) > 0 || a.config != "" || len(a.snapshots) > 0 {
		return nil, nil, errors.New("--server takes the place of files, --config and --snapshot; give one or the other")
	}
	if a.since.text != "" {
		warn(cmd, "in this command --since applies only to eks://, gke:// and aks://")
	}
	server, err := client.New(*a.server)
	return server, nil, err
}

func (a archiveFlags) open(cmd *cobra.Command, paths []string) (archive, error) {
	server, result, err := a.serverOrReplay(cmd, paths)
	if server != nil {
		return server, nil
	}
	return replayed{result}, err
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
