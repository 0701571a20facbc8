package fakeapiserver

import (
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"taintobserver/timeline"
)

// This file holds what happens to a node beside writes of its taints: cordons, reboots, drivers and pods.

// NodeController is the node lifecycle controller, which is the taint manager too.
var NodeController = Controller("node-controller")

// NodeWith is Node for one that registers with more labels.
func (c *Cluster) NodeWith(name string, labels map[string]string, taints ...string) *Node {
	n := c.Node(name, taints...)
	maps.Copy(n.details.Labels, labels)
	return n
}

// SetCordon records a request that leaves the node cordoned or not. The mirror taint does not follow by itself.
func (n *Node) SetCordon(by *timeline.Actor, cordoned bool, r timeline.Request) *timeline.Fact {
	if r.ResourceVersion != 0 && r.ResourceVersion != n.Version {
		return n.Refuse(by, &r, http.StatusConflict, "the object has been modified")
	}
	n.details.Unschedulable, r.Unschedulable, r.Sets = cordoned, &cordoned, &timeline.NodeEdit{Unschedulable: &cordoned}
	w := timeline.Write{Verb: timeline.VerbPatch, Request: &r}
	if r.Form == timeline.FormObject {
		w.Verb = timeline.VerbUpdate
	}
	list, _ := r.Apply(n.Taints)
	return n.Store(by, w, list)
}

// Cordoned is spec.unschedulable.
func (n *Node) Cordoned() bool { return n.details.Unschedulable }

// Mirror has the node controller make its taint match the cordon.
func (n *Node) Mirror() {
	if has := n.Taints.Has(Taint(timeline.UnschedulableKey).ID()); has != n.Cordoned() {
		n.Edit(NodeController, map[bool]string{true: "-", false: "+"}[has]+timeline.UnschedulableKey)
	}
}

// Cordon patches spec.unschedulable alone, and has that mirrored.
func (n *Node) Cordon(by *timeline.Actor) *timeline.Fact {
	defer n.Mirror()
	return n.SetCordon(by, true, timeline.Request{Form: timeline.FormMerge})
}

// Uncordon undoes Cordon.
func (n *Node) Uncordon(by *timeline.Actor) *timeline.Fact {
	defer n.Mirror()
	return n.SetCordon(by, false, timeline.Request{Form: timeline.FormMerge, DeletesUnschedulable: true})
}

// Boot has the kubelet report a boot ID.
func (n *Node) Boot(id string) *timeline.Fact {
	n.details.BootID = id
	return n.set(n.kubelet(), true, timeline.NodeEdit{BootID: id})
}

// Register has the kubelet name a CSI driver.
func (n *Node) Register(driver string) *timeline.Fact {
	n.details.CSIDrivers = append(slices.Clone(n.details.CSIDrivers), driver)
	f := n.set(n.kubelet(), true, timeline.NodeEdit{})
	f.Write.Request.CSIDrivers = n.details.CSIDrivers
	return f
}

// ReportPod has the kubelet say whether a pod in kube-system is Ready.
func (n *Node) ReportPod(pod string, ready bool) *timeline.Fact {
	return n.cluster.Record(timeline.Fact{Kind: timeline.KindPodStatus, Node: n.Name, Actor: n.kubelet(),
		Pod: &timeline.Pod{Namespace: "kube-system", Name: pod, Ready: ready}})
}

// DeletePod records a deletion whose response names the node, and marks the pod as evicted.
func (n *Node) DeletePod(by *timeline.Actor, pod string, tolerations ...corev1.Toleration) *timeline.Fact {
	if by == nil {
		by = n.kubelet()
	}
	return n.cluster.Record(timeline.Fact{Kind: timeline.KindPodEnd, Node: n.Name, Actor: by,
		Pod: &timeline.Pod{Namespace: "kube-system", Name: pod, Evicted: true, Tolerations: tolerations}})
}

// List records a LIST of all nodes.
func (c *Cluster) List(by *timeline.Actor) *timeline.Fact {
	return c.Record(timeline.Fact{Kind: timeline.KindList, Actor: by})
}
