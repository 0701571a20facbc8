package detect_test

import (
	"fmt"
	"testing"
	"time"

	"taintobserver/detect"
	"taintobserver/test/testrig/fakeapiserver"
	"taintobserver/timeline"
)

func TestTaintsLostWithTheirNode(t *testing.T) {
	again := func(s *story, taints ...string) *fakeapiserver.Node {
		s.Node("n", taints...).Delete(admin)
		return s.Node("n")
	}
	run(t, map[string]func(*testing.T, *story){
		"after five minutes, until it is added": func(t *testing.T, s *story) {
			n := again(s, "tenant=a")
			n.Bind("web")
			s.Wait(4 * time.Minute)
			s.Want()
			s.Wait(2 * time.Minute)
			f := s.Want("missing-taint tenant, medium")[0]
			equal(t, "taint", f.Taint.String(), "tenant=a:NoSchedule")
			equal(t, "warns", f.Warns(), true)
			n.Edit(admin, "+tenant=a")
			equal(t, "status", s.Want("missing-taint tenant, medium")[0].Status, detect.Resolved)
		},
		"a taint that lands sooner is a scheduling gap": func(_ *testing.T, s *story) {
			n := again(s, "tenant")
			n.Bind("web")
			n.Edit(operator, "+tenant")
			s.Wait(time.Hour)
			s.Want("scheduling-gap tenant, high")
		},
		"only a pod that tolerates it was bound": func(_ *testing.T, s *story) {
			again(s, "tenant").Bind("agent", "tenant")
			s.Wait(time.Hour)
			s.Want()
		},
		"a cordon and a transient taint are not lasting": func(_ *testing.T, s *story) {
			old := s.Node("n", disrupted)
			old.Cordon(admin)
			old.Delete(admin)
			s.Node("n").Bind("web")
			s.Wait(time.Hour)
			s.Want()
		},
		"it was removed before the end": func(_ *testing.T, s *story) {
			old := s.Node("n", "tenant")
			old.Edit(admin, "-tenant")
			old.Delete(admin)
			s.Node("n").Bind("web")
			s.Wait(time.Hour)
			s.Want()
		},
		"the name went to a machine of another pool": func(_ *testing.T, s *story) {
			s.NodeWith("n", map[string]string{"karpenter.sh/nodepool": "gpu"}, "tenant").Delete(admin)
			s.NodeWith("n", map[string]string{"karpenter.sh/nodepool": "web"}).Bind("web")
			s.Wait(time.Hour)
			s.Want()
		},
	})
}

func TestNodesUnlikeTheirPool(t *testing.T) {
	// pool creates a node for each letter: with the startup taint for y, and without it for n.
	pool := func(s *story, label, births string) {
		for i, birth := range births {
			name, labels := fmt.Sprint("n", i), map[string]string{label: "web"}
			if birth == 'y' {
				s.NodeWith(name, labels, ciliumGate).Edit(cilium, "-"+ciliumGate)
			} else {
				s.NodeWith(name, labels).Bind("pod-" + name)
			}
		}
		s.Wait(time.Hour)
	}
	missing := "missing-taint " + ciliumGate + ", medium"
	for births, want := range map[string][]string{"yyyyn": {missing}, "yyyyny": {missing}, "yyyynny": {missing, missing}, "yyyn": nil, "yyyynn": nil, "yynyyn": nil} {
		t.Run(births, func(t *testing.T) {
			s := newStory(t)
			pool(s, "eks.amazonaws.com/nodegroup", births)
			s.Want(want...)
		})
	}
	t.Run("the config adds a pool label", func(t *testing.T) {
		s := newStory(t)
		pool(s, "example.org/pool", "yyyyn")
		s.Want()
		s.Configure("poolLabels: [example.org/pool]")
		s.Want(missing)
	})
}

func TestLostNodesWithoutNoExecute(t *testing.T) {
	const unreachable = timeline.UnreachableKey
	zone := func(s *story, name string, size int) (nodes []*fakeapiserver.Node) {
		for i := range size {
			nodes = append(nodes, s.NodeWith(fmt.Sprint(name, i), map[string]string{"topology.kubernetes.io/zone": name}))
		}
		return nodes
	}
	lose := func(nodes ...*fakeapiserver.Node) {
		for _, n := range nodes {
			n.Report("Ready", "Unknown")
			n.Edit(nodeController, "+"+unreachable)
		}
	}
	missing := "missing-taint " + unreachable + ":NoExecute, medium"
	run(t, map[string]func(*testing.T, *story){
		"after five minutes, until it is added": func(t *testing.T, s *story) {
			n := zone(s, "a", 5)[0]
			lose(n)
			s.Wait(4 * time.Minute)
			s.Want()
			s.Wait(2 * time.Minute)
			s.Want(missing)
			n.Edit(nodeController, "+"+unreachable+":NoExecute")
			equal(t, "status", s.Want(missing)[0].Status, detect.Resolved)
		},
		"not in a zone outage, however large the other zones": func(_ *testing.T, s *story) {
			zone(s, "b", 10)
			lose(zone(s, "a", 4)[:3]...)
			s.Wait(time.Hour)
			s.Want()
		},
		"not while the node controller works through the zone": func(_ *testing.T, s *story) {
			nodes := zone(s, "a", 9)
			lose(nodes[:3]...)
			for _, n := range nodes[:2] {
				s.Wait(4 * time.Minute)
				n.Edit(nodeController, "+"+unreachable+":NoExecute")
			}
			s.Wait(4 * time.Minute)
			s.Want()
			s.Wait(2 * time.Minute)
			s.Want(missing)
		},
	})
}
