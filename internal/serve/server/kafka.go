package server

import (
	"fmt"
	"time"

	"taintobserver/ingest/kafka"
	"taintobserver/internal/serve/metrics"
	"taintobserver/store"
)

func (s *Server) openKafka() (err error) {
	if s.opts.Kafka == nil {
		return nil
	}
	config := *s.opts.Kafka
	config.Exclusive, config.Log = s.opts.SharedStore == nil, s.log
	if s.kafka, err = kafka.New(config); err != nil {
		return err
	}
	return s.registry.Register(metrics.Kafka(s.kafka))
}

func (s *Server) kafkaBacklog() store.Backlog {
	status := s.kafka.Status()
	backlog := store.Backlog{Name: "Kafka topic " + s.opts.Kafka.Topic, CaughtUp: status.CaughtUpAt}
	for _, p := range status.Partitions {
		backlog.Waiting += p.Lag
	}
	if status.Err != nil {
		backlog.Problem = status.Err.Error()
	}
	if status.Divided {
		backlog.CaughtUp = time.Time{}
		backlog.Problem = fmt.Sprintf("the group %s has several members, and each would see part of a node's history: "+
			"give them all --clickhouse, or each its own --kafka-group", s.opts.Kafka.Group)
	}
	return backlog
}
