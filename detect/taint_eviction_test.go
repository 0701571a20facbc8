package detect_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"taintobserver/detect"
	"taintobserver/internal/present/report"
	"taintobserver/test/testrig/fakeapiserver"
	"taintobserver/timeline"
)

func TestTaintEvictions(t *testing.T) {
	const gate = ciliumGate + ":NoExecute"
	running := func(s *story) *fakeapiserver.Node {
		n := s.Node("n", gate)
		n.Edit(cilium, "-"+gate)
		n.Bind("web")
		n.Bind("db")
		s.Wait(time.Hour)
		return n
	}
	blip := func(n *fakeapiserver.Node, adder, remover *timeline.Actor, taint string) {
		n.Edit(adder, "+"+taint)
		n.DeletePod(nodeController, "web")
		n.Edit(remover, "-"+taint)
		// The taint manager's queue can lag behind the removal, and it deletes a pod again.
		n.DeletePod(nodeController, "db")
		n.DeletePod(nodeController, "web")
		n.DeletePod(nil, "web")
	}
	run(t, map[string]func(*testing.T, *story){
		"a startup taint put back for a moment": func(t *testing.T, s *story) {
			blip(running(s), operator, cilium, gate)
			f := s.Want("taint-eviction " + gate + " by operator, high")[0]
			equal(t, "harm", fmt.Sprint(f.Harm.Evicted), "[kube-system/web kube-system/db]")
		},
		"also where the deletions do not name the node": func(_ *testing.T, s *story) {
			n := running(s)
			n.Edit(operator, "+"+gate)
			n.DeletePod(nodeController, "web").Node = ""
			n.Edit(cilium, "-"+gate)
			s.Want("taint-eviction " + gate + " by operator, high")
		},
		"a lost update already says it": func(t *testing.T, s *story) {
			n := s.Node("n", gate)
			old := n.View
			n.Edit(cilium, "-"+gate)
			n.Bind("web")
			s.Wait(6 * time.Minute)
			n.WriteFrom(old, operator, "+busy")
			n.DeletePod(nodeController, "web")
			n.Edit(cilium, "-"+gate)
			equal(t, "harm", len(s.Want("resurrected " + gate + " by operator, high")[0].Harm.Evicted), 1)
		},
		"a person's NoExecute": func(_ *testing.T, s *story) {
			blip(running(s), admin, cilium, gate)
			s.Want()
		},
		"a health check's own": func(_ *testing.T, s *story) {
			n := running(s)
			blip(n, cilium, cilium, gate)
			n.Bind("web")
			blip(n, monitor, monitor, "disk:NoExecute")
			s.Want()
		},
		"a real outage": func(_ *testing.T, s *story) {
			n := running(s)
			n.Report("Ready", "Unknown")
			n.Edit(nodeController, "+"+timeline.UnreachableKey+":NoExecute")
			s.Wait(5 * time.Minute)
			n.DeletePod(nodeController, "web", corev1.Toleration{Operator: corev1.TolerationOpExists, TolerationSeconds: new(int64(300))})
			s.Want()
		},
		"the remover agreed for more than a minute": func(_ *testing.T, s *story) {
			n := running(s)
			n.Edit(operator, "+"+gate)
			n.DeletePod(nodeController, "web")
			s.Wait(2 * time.Minute)
			n.Edit(cilium, "-"+gate)
			s.Want()
		},
		"a pod that tolerates all that is on the node": func(t *testing.T, s *story) {
			n := s.Node("n", gate, "tenant:NoExecute")
			n.Edit(cilium, "-"+gate)
			n.Bind("web")
			n.DeletePod(nodeController, "web", corev1.Toleration{Key: "tenant", Operator: corev1.TolerationOpExists})
			s.Wait(time.Hour)
			equal(t, "status", s.Want("taint-eviction " + gate + ", medium")[0].Status, detect.Resolved)
		},
		"but not where a write is missing": func(_ *testing.T, s *story) {
			n := running(s)
			s.Lose(true, n.Edit(admin, "+drain:NoExecute"))
			n.DeletePod(nodeController, "web")
			s.Want()
		},
	})
}

func TestEarlyReleases(t *testing.T) {
	const driver, gate = "disk.csi.example.org", "disk.csi.example.org/agent-not-ready"
	plugin := fakeapiserver.Controller("disk-csi-node")
	run(t, map[string]func(*testing.T, *story){
		"lifted, bound, and only then registered": func(t *testing.T, s *story) {
			n := s.Node("n", gate)
			n.Register("other.csi.example.org")
			n.Edit(plugin, "-"+gate)
			n.Bind("db")
			n.Register(driver)
			equal(t, "harm", fmt.Sprint(s.Want("early-release " + gate + " by disk-csi-node, high")[0].Harm.Bound), "[kube-system/db]")
		},
		"registered first, and again after a restart": func(_ *testing.T, s *story) {
			n := s.Node("n", gate)
			n.Register(driver)
			n.Edit(plugin, "-"+gate)
			n.Bind("db")
			n.Register(driver)
			s.Want()
		},
		"only a pod that tolerates it came in between": func(_ *testing.T, s *story) {
			n := s.Node("n", gate)
			n.Edit(plugin, "-"+gate)
			n.Bind("agent", gate)
			n.Register(driver)
			n.Bind("db")
			s.Want()
		},
		"an earlier registration may lie in a gap": func(_ *testing.T, s *story) {
			n := s.Node("n", gate)
			s.Lose(true, n.Label("zone", "a"))
			n.Edit(plugin, "-"+gate)
			n.Bind("db")
			n.Register(driver)
			s.Want("early-release " + gate + " by disk-csi-node, medium")
		},
	})
}

func TestTimelinesShowAnEvictionOnce(t *testing.T) {
	s := newStory(t)
	n := s.Node("n")
	n.Bind("web")
	n.Bind("db")
	n.Edit(admin, "+drain:NoExecute")
	n.DeletePod(nodeController, "web")
	n.DeletePod(nodeController, "web")
	s.Evict("db")
	s.Evict("older-than-the-log")
	for _, pod := range []string{"web", "db", "older-than-the-log", "evicted-before-the-log"} {
		n.DeletePod(nil, pod)
	}
	var shown []string
	for _, e := range s.Timeline("n") {
		if e.Type == report.EntryEvicted {
			shown = append(shown, e.Pod+" by "+e.Writer)
		}
	}
	equal(t, "evictions", fmt.Sprint(shown), "[kube-system/web by node-controller kube-system/db by evictor kube-system/older-than-the-log by evictor]")
}
