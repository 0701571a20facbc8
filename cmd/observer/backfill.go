package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"taintobserver/internal/backfill"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/replay"
	"taintobserver/store/clickhouse"
)

// addBackfillFlags returns what stores a replay's result, and does nothing without --clickhouse.
func addBackfillFlags(cmd *cobra.Command) func(ctx context.Context, result *replay.Result) error {
	flags := addClickHouseFlags(cmd.Flags(), "also store the logs, without paging, at this `DSN`")
	cmd.Flags().DurationVar(&flags.options.Retention, "clickhouse-retention", clickhouse.DefaultRetention, "how long ClickHouse keeps these logs, from now")
	return func(ctx context.Context, result *replay.Result) error {
		if flags.dsn == "" {
			return needsFlag(cmd.Flags(), "clickhouse", "clickhouse-")
		}
		if flags.options.Retention <= 0 {
			return errors.New("--clickhouse-retention must be positive")
		}
		shared, err := flags.open()
		if err != nil {
			return err
		}
		defer shared.Close()
		facts, err := backfill.Run(ctx, shared, result)
		if err != nil {
			return fmt.Errorf("backfill, which is safe to run again: %w", err)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Stored %s of %s in ClickHouse.\n", phrase.Count(facts, "fact"), phrase.Count(len(result.Logs), "cluster"))
		return nil
	}
}
