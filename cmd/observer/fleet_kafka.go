package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"taintobserver/ingest/kafka"
	"taintobserver/internal/serve/server"
	"taintobserver/store"
)

type kafkaFlags struct {
	config                                  kafka.Config
	useTLS                                  bool
	caFile, certFile, keyFile, passwordFile string
}

func addKafkaFlags(fs *pflag.FlagSet) server.Extension {
	f := new(kafkaFlags)
	fs.StringSliceVar(&f.config.Brokers, "kafka-brokers", nil, "read events from Kafka at these `addresses`, separated by commas")
	fs.StringVar(&f.config.Topic, "kafka-topic", "", "`topic` of the audit events")
	fs.StringVar(&f.config.Group, "kafka-group", kafka.DefaultGroup, "consumer `group`; its members must share --clickhouse")
	fs.StringVar(&f.config.ClusterHeader, "kafka-cluster-header", kafka.DefaultClusterHeader, "message `header` that names the cluster")
	fs.DurationVar(&f.config.SessionTimeout, "kafka-session-timeout", kafka.DefaultSessionTimeout, "how long the group waits for a dead member")
	fs.BoolVar(&f.useTLS, "kafka-tls", false, "use TLS; the three flags below imply it")
	fs.StringVar(&f.caFile, "kafka-ca-file", "", "`file` of the CAs to trust for Kafka, in place of the system's")
	fs.StringVar(&f.certFile, "kafka-cert-file", "", "client certificate `file`, read anew for each connection")
	fs.StringVar(&f.keyFile, "kafka-key-file", "", "`file` of that certificate's private key")
	fs.StringVar(&f.config.SASL, "kafka-sasl", "", "SASL `mechanism`: plain, scram-sha-256 or scram-sha-512")
	fs.StringVar(&f.config.Username, "kafka-username", "", "SASL `user`")
	fs.StringVar(&f.passwordFile, "kafka-password-file", "", "`file` of the SASL password; or set OBSERVER_KAFKA_PASSWORD")
	return func(_ context.Context, setup *server.Setup) (err error) {
		if len(f.config.Brokers) == 0 {
			return needsFlag(fs, "kafka-brokers", "kafka-")
		}
		if f.config.Topic == "" {
			return errors.New("--kafka-brokers needs --kafka-topic")
		}
		if f.config.Password, err = readPassword("--kafka-password-file", f.passwordFile, "OBSERVER_KAFKA_PASSWORD"); err != nil {
			return err
		}
		if f.config.TLS, err = f.tlsConfig(); err != nil {
			return err
		}
		f.config.Exclusive, f.config.Log = setup.Store == nil, setup.Log
		source, err := kafka.New(f.config)
		if err != nil {
			return err
		}
		setup.Sources = append(setup.Sources, kafkaSource{source, f.config})
		return setup.Registry.Register(kafkaMetrics(source))
	}
}

func (f *kafkaFlags) tlsConfig() (*tls.Config, error) {
	if (f.certFile == "") != (f.keyFile == "") {
		return nil, errors.New("--kafka-cert-file and --kafka-key-file go together")
	}
	roots, err := readRoots("--kafka-ca-file", f.caFile)
	if err != nil || !f.useTLS && roots == nil && f.certFile == "" {
		return nil, err
	}
	config := &tls.Config{RootCAs: roots}
	if f.certFile == "" {
		return config, nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return nil, fmt.Errorf("--kafka-cert-file: %w", err)
		}
		return &certificate, nil
	}
	_, err = config.GetClientCertificate(nil)
	return config, err
}

// kafkaSource presents a member of the group to the server.
type kafkaSource struct {
	*kafka.Source
	config kafka.Config
}

func (k kafkaSource) Backlogs() []store.Backlog {
	status := k.Status()
	backlog := store.Backlog{Name: "Kafka topic " + k.config.Topic, CaughtUp: status.CaughtUpAt}
	for _, p := range status.Partitions {
		backlog.Waiting += p.Lag
	}
	if status.Err != nil {
		backlog.Problem = status.Err.Error()
	}
	if status.Divided {
		backlog.CaughtUp = time.Time{}
		backlog.Problem = fmt.Sprintf("the group %s has several members, and each would see part of a node's history: "+
			"give them all --clickhouse, or each its own --kafka-group", k.config.Group)
	}
	return []store.Backlog{backlog}
}

func kafkaMetrics(member *kafka.Source) prometheus.CollectorFunc {
	lag := describeMetric("kafka_lag_messages", "Messages past the group's committed offset. Every replica reports every partition.", "partition")
	owned := describeMetric("kafka_owned_partitions", "Partitions that this replica reads.")
	poison := describeMetric("kafka_poison_messages_total", "Messages that this replica skipped, because they held no audit event.")
	divided := describeMetric("kafka_divided", "Whether this replica refuses to judge, because members that do not share its store are in its group.")
	return func(out chan<- prometheus.Metric) {
		status := member.Status()
		var own, refuses float64
		for _, p := range status.Partitions {
			out <- prometheus.MustNewConstMetric(lag, prometheus.GaugeValue, float64(p.Lag), strconv.Itoa(p.ID))
			if p.Owned {
				own++
			}
		}
		if status.Divided {
			refuses = 1
		}
		out <- prometheus.MustNewConstMetric(owned, prometheus.GaugeValue, own)
		out <- prometheus.MustNewConstMetric(divided, prometheus.GaugeValue, refuses)
		out <- prometheus.MustNewConstMetric(poison, prometheus.CounterValue, float64(status.Poison))
	}
}
