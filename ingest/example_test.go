package ingest_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"taintobserver/ingest"
)

// Read takes a log in any supported format, and a Collector keeps its facts by cluster and node.
func ExampleRead() {
	auditLog := strings.NewReader(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Request","auditID":"1","stage":"ResponseComplete",` +
		`"requestURI":"/api/v1/nodes/worker-1","verb":"patch","user":{"username":"alice"},"objectRef":{"resource":"nodes","name":"worker-1"},` +
		`"responseStatus":{"code":200},"requestObject":{"spec":{"taints":[{"key":"example.com/rack","effect":"NoSchedule"}]}},` +
		`"requestReceivedTimestamp":"2026-03-01T14:00:00.000000Z","stageTimestamp":"2026-03-01T14:00:00.010000Z"}`)

	var collector ingest.Collector
	if err := ingest.Read(context.Background(), auditLog, "audit.log", ingest.Options{Cluster: "prod"}, &collector); err != nil {
		log.Fatal(err)
	}
	for _, cluster := range collector.Clusters() {
		for node, facts := range cluster.All() {
			fmt.Println(cluster.Name, node, facts[0].Actor.User, facts[0].Write.Request.Taints)
		}
	}
	// Output: prod worker-1 alice [example.com/rack:NoSchedule]
}
