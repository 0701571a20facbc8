package detect_test

import (
	"fmt"
	"testing"
	"time"

	"taintobserver/ingest"
	"taintobserver/internal/replay"
	"taintobserver/test/testrig/fakeapiserver"
	"taintobserver/timeline"
)

// BenchmarkStuckFleets shows that ten times the nodes cost ten times as much, in the rules that compare a node with its peers.
func BenchmarkStuckFleets(b *testing.B) {
	for name, tell := range map[string]func(c *fakeapiserver.Cluster, name string, i int){
		"deadlock": func(c *fakeapiserver.Cluster, name string, i int) {
			c.Workload("Deployment", map[bool]string{true: "cilium-operator", false: name}[i == 0])
			c.Node(name, ciliumGate, "dedicated")
		},
		"zone": func(c *fakeapiserver.Cluster, name string, i int) {
			if n := c.Node(name); i%3 == 0 {
				n.Report("Ready", "Unknown")
				n.Edit(nodeController, "+"+timeline.UnreachableKey)
			}
		},
		"pool": func(c *fakeapiserver.Cluster, name string, i int) {
			if pool := map[string]string{"agentpool": "web"}; i%5 == 4 {
				c.NodeWith(name, pool).Bind(name)
			} else {
				c.NodeWith(name, pool, ciliumGate).Edit(cilium, "-"+ciliumGate)
			}
		},
		"reboots": func(c *fakeapiserver.Cluster, name string, i int) {
			n := c.Node(name)
			n.Boot("first")
			n.Cordon(operator)
			if n.Boot("second"); i%2 == 0 {
				n.Uncordon(operator)
			}
		},
	} {
		for _, size := range []int{500, 5000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				c := fakeapiserver.New()
				for i := range size {
					tell(c, fmt.Sprint("n", i), i)
				}
				c.Wait(time.Hour)
				log := c.Log()
				for b.Loop() {
					result, err := replay.Judge(b.Context(), []*ingest.ClusterLog{log}, nil, nil)
					if err != nil || len(result.Report.Findings) < size/10 {
						b.Fatalf("%d findings: %v", len(result.Report.Findings), err)
					}
				}
			})
		}
	}
}
