package main

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"taintobserver/internal/serve/server"
	"taintobserver/internal/serve/spool"
	"taintobserver/store/clickhouse"
)

// clickhouseFlags are common to serve and to a backfill.
type clickhouseFlags struct {
	dsn, passwordFile, caFile string
	options                   clickhouse.Options
}

func addClickHouseFlags(fs *pflag.FlagSet, purpose string) *clickhouseFlags {
	f := new(clickhouseFlags)
	fs.StringVar(&f.dsn, "clickhouse", "", purpose+": clickhouse://user@host:9000/db, or http(s)://")
	fs.StringVar(&f.passwordFile, "clickhouse-password-file", "", "`file` of the ClickHouse password; or set OBSERVER_CLICKHOUSE_PASSWORD")
	fs.StringVar(&f.caFile, "clickhouse-ca-file", "", "`file` of the CAs to trust for ClickHouse, in place of the system's")
	fs.BoolVar(&f.options.Replicated, "clickhouse-replicated", false, "make replicated tables, in a database with the engine Replicated")
	fs.StringVar(&f.options.Cluster, "clickhouse-cluster", "", "make replicated tables ON CLUSTER `name`")
	return f
}

func (f *clickhouseFlags) open() (s *clickhouse.Store, err error) {
	if f.options.Password, err = readPassword("--clickhouse-password-file", f.passwordFile, "OBSERVER_CLICKHOUSE_PASSWORD"); err != nil {
		return nil, err
	}
	if f.options.RootCAs, err = readRoots("--clickhouse-ca-file", f.caFile); err != nil {
		return nil, err
	}
	return clickhouse.Open(f.dsn, f.options)
}

// firstContact is how long a start waits to hear of a wrong password, before it goes on with the spool.
const firstContact = 5 * time.Second

func addSharedStoreFlags(fs *pflag.FlagSet) server.Extension {
	flags, spoolSize := addClickHouseFlags(fs, "`DSN` of a store that replicas share"), server.Size(1<<30)
	fs.Var(&spoolSize, "spool-max-size", "how much to acknowledge while ClickHouse is away")
	return func(ctx context.Context, setup *server.Setup) error {
		if flags.dsn == "" {
			return needsFlag(fs, "clickhouse", "clickhouse-")
		}
		if spoolSize <= 0 {
			return errors.New("--spool-max-size must be positive")
		}
		flags.options.Retention = setup.Retention
		shared, err := flags.open()
		if err != nil {
			return err
		}
		setup.Store = shared

		contact, cancel := context.WithTimeout(ctx, firstContact)
		defer cancel()
		switch applied, err := shared.Migrate(contact); {
		case errors.Is(err, clickhouse.ErrSetup):
			return err
		case err != nil:
			setup.Log.Warn().Err(err).Msg("ClickHouse is away; starting without it")
		default:
			setup.Log.Info().Int("migrations", applied).Msg("connected to ClickHouse")
		}

		queue, err := spool.Open(ctx, spool.Options{Path: filepath.Join(setup.DataDir, "spool.db"), MaxBytes: int64(spoolSize), To: shared, Log: setup.Log})
		if err != nil {
			return err
		}
		setup.Spool = queue
		return setup.Registry.Register(spoolMetrics(queue, spoolSize))
	}
}

func spoolMetrics(queue *spool.Spool, limit server.Size) prometheus.CollectorFunc {
	used := describeMetric("spool_bytes", "Size of the acknowledged facts that ClickHouse does not have yet.")
	room := describeMetric("spool_max_bytes", "Size of the spool at which batches are refused.")
	return func(out chan<- prometheus.Metric) {
		out <- prometheus.MustNewConstMetric(used, prometheus.GaugeValue, float64(queue.State().Bytes))
		out <- prometheus.MustNewConstMetric(room, prometheus.GaugeValue, float64(limit))
	}
}
