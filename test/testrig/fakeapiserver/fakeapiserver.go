// Package fakeapiserver is a small model of the apiserver's handling of Nodes, for tests.
// A test acts out a story, and gets the facts that an audit log of it would give.
package fakeapiserver

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"taintobserver/ingest"
	"taintobserver/timeline"
)

// Cluster records the facts of a story.
type Cluster struct {
	Now     time.Time
	Facts   []*timeline.Fact
	version uint64
}

// New returns an empty cluster.
func New() *Cluster { return &Cluster{Now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), version: 100} }

// Wait lets log time pass.
func (c *Cluster) Wait(d time.Duration) { c.Now = c.Now.Add(d) }

// Log returns the facts as a replay collects them, and the present as the log's end.
func (c *Cluster) Log() *ingest.ClusterLog {
	log := &ingest.ClusterLog{Name: ingest.DefaultCluster,
		Counts: ingest.Counts{Events: int64(len(c.Facts)), Last: c.Now}}
	for _, f := range c.Facts {
		log.Add(f)
	}
	return log
}

// Controller returns a program that runs under a service account of its own name.
func Controller(name string) *timeline.Actor {
	return &timeline.Actor{User: "system:serviceaccount:test:" + name, UserAgent: name + "/v1"}
}

// Kubectl returns a person at a terminal.
func Kubectl(user string) *timeline.Actor {
	return &timeline.Actor{User: user, UserAgent: "kubectl/v1.34.0"}
}

// Record adds a fact of a request that takes 10 ms, and moves on by 100 ms.
func (c *Cluster) Record(f timeline.Fact) *timeline.Fact {
	f.Cluster, f.AuditID = ingest.DefaultCluster, fmt.Sprintf("audit-%d", c.Now.UnixMilli())
	f.Received, f.Completed = c.Now, c.Now.Add(10*time.Millisecond)
	c.Facts = append(c.Facts, &f)
	c.Wait(100 * time.Millisecond)
	return &f
}

// Lose takes facts out of the log. With known, a gap that covers each takes its place.
func (c *Cluster) Lose(known bool, lost ...*timeline.Fact) {
	c.Facts = slices.DeleteFunc(c.Facts, func(f *timeline.Fact) bool { return slices.Contains(lost, f) })
	for _, f := range lost {
		if known {
			c.Facts = append(c.Facts, &timeline.Fact{Kind: timeline.KindGap, Cluster: f.Cluster, Received: f.Received, Completed: f.Completed, Gap: &timeline.Gap{Reason: "lost"}})
		}
	}
}

// DropResponses turns the log into one at level Request.
func (c *Cluster) DropResponses() {
	for _, f := range c.Facts {
		f.State = nil
	}
}

// Workload records a DaemonSet or Deployment in kube-system that tolerates the given keys.
func (c *Cluster) Workload(kind, name string, tolerated ...string) *timeline.Workload {
	w := &timeline.Workload{Kind: kind, Namespace: "kube-system", Name: name, Tolerations: tolerations(tolerated)}
	c.Record(timeline.Fact{Kind: timeline.KindWorkload, Actor: Kubectl("admin"), Workload: w})
	return w
}

func tolerations(keys []string) []corev1.Toleration {
	var list []corev1.Toleration
	for _, key := range keys {
		list = append(list, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	return list
}

// Taint parses key[=value]:Effect. The effect is NoSchedule if it is left out.
func Taint(text string) timeline.Taint {
	text, effect, ok := strings.Cut(text, ":")
	if !ok {
		effect = timeline.NoSchedule
	}
	key, value, _ := strings.Cut(text, "=")
	return timeline.Taint{Key: key, Value: value, Effect: effect}
}

// Taints parses a list.
func Taints(texts ...string) timeline.Taints {
	var list timeline.Taints
	for _, text := range texts {
		list = append(list, Taint(text))
	}
	return list
}

// View is a node as somebody saw it.
type View struct {
	Version uint64
	Taints  timeline.Taints
}

// Edited applies edits such as "+key=value:Effect", which also replaces, and "-key:Effect".
func (v View) Edited(edits ...string) timeline.Taints {
	list := slices.Clone(v.Taints)
	for _, edit := range edits {
		t := Taint(edit[1:])
		if list = slices.DeleteFunc(list, func(old timeline.Taint) bool { return old.ID() == t.ID() }); edit[0] == '+' {
			list = append(list, t)
		}
	}
	return list
}

// Node is one Node object.
type Node struct {
	View
	Name    string
	cluster *Cluster
	uid     string
	details timeline.NodeDetails
}

// Node has a kubelet register a ready node.
func (c *Cluster) Node(name string, taints ...string) *Node {
	n := &Node{Name: name, cluster: c, uid: fmt.Sprintf("uid-%d", c.version)}
	n.details = timeline.NodeDetails{Labels: map[string]string{corev1.LabelOSStable: "linux"}, Conditions: []timeline.Condition{{Type: "Ready", Status: "True"}}}
	list := Taints(taints...)
	request := &timeline.Request{Form: timeline.FormObject, SetsTaints: true, Taints: list, Sets: &timeline.NodeEdit{Conditions: n.details.Conditions}}
	n.Store(n.kubelet(), timeline.Write{Verb: timeline.VerbCreate, Code: http.StatusCreated, Request: request}, list)
	return n
}

func (n *Node) kubelet() *timeline.Actor {
	return &timeline.Actor{User: "system:node:" + n.Name, UserAgent: "kubelet/v1.34.0"}
}

// Store records an accepted write that leaves the node with the given list.
func (n *Node) Store(by *timeline.Actor, w timeline.Write, list timeline.Taints) *timeline.Fact {
	if w.Code == 0 {
		w.Code = http.StatusOK
	}
	if w.Request == nil || w.Request.Sets != nil || !slices.Equal(list, n.Taints) {
		n.cluster.version++
		n.View = View{n.cluster.version, list}
	}
	state := &timeline.NodeState{UID: n.uid, ResourceVersion: n.Version, Taints: n.Taints, Details: new(n.details)}
	return n.cluster.Record(timeline.Fact{Kind: timeline.KindWrite, Node: n.Name, Actor: by, Write: &w, State: state})
}

// Refuse records a rejected patch.
func (n *Node) Refuse(by *timeline.Actor, request *timeline.Request, code int, message string) *timeline.Fact {
	return n.cluster.Record(timeline.Fact{Kind: timeline.KindWrite, Node: n.Name, Actor: by,
		Write: &timeline.Write{Verb: timeline.VerbPatch, Code: code, Message: message, Request: request}})
}

// Send handles a patch or PUT as the apiserver would.
func (n *Node) Send(by *timeline.Actor, r *timeline.Request) *timeline.Fact {
	list, ok := r.Apply(n.Taints)
	tested, tests := r.Tested()
	switch {
	case r.ResourceVersion != 0 && r.ResourceVersion != n.Version:
		return n.Refuse(by, r, http.StatusConflict, "the object has been modified")
	case !ok || tests && !slices.Equal(tested, n.Taints):
		return n.Refuse(by, r, http.StatusUnprocessableEntity, "the server rejected our request due to an error in our request")
	}
	for i, t := range list {
		if list[:i].Has(t.ID()) {
			f := n.Refuse(by, r, http.StatusUnprocessableEntity, "Node is invalid: Duplicate value")
			f.Write.Duplicates = timeline.Taints{t}
			return f
		}
	}
	verb := timeline.VerbPatch
	if r.Form == timeline.FormObject {
		verb = timeline.VerbUpdate
	}
	return n.Store(by, timeline.Write{Verb: verb, Request: r}, list)
}

// Read records a GET.
func (n *Node) Read(by *timeline.Actor) View {
	n.cluster.Record(timeline.Fact{Kind: timeline.KindRead, Node: n.Name, Actor: by})
	return n.View
}

// Edit makes a careful change: of the current list, with its resourceVersion.
func (n *Node) Edit(by *timeline.Actor, edits ...string) *timeline.Fact {
	return n.Send(by, Guarded(n.View, edits...))
}

// WriteFrom sends a whole list, made from a view that may be old, with no guard.
func (n *Node) WriteFrom(old View, by *timeline.Actor, edits ...string) *timeline.Fact {
	return n.Send(by, Whole(timeline.FormMerge, old.Edited(edits...)))
}

// Whole is an unguarded request that holds a list.
func Whole(form timeline.Form, list timeline.Taints) *timeline.Request {
	return &timeline.Request{Form: form, SetsTaints: true, Taints: list}
}

// Guarded is a merge patch with the view's resourceVersion.
func Guarded(v View, edits ...string) *timeline.Request {
	r := Whole(timeline.FormMerge, v.Edited(edits...))
	r.ResourceVersion = v.Version
	return r
}

// Tested is a JSON patch that tests the view's list before it replaces it.
func Tested(v View, edits ...string) *timeline.Request {
	return Patch(timeline.PatchOp{Op: "test", Index: timeline.WholeList, Taints: v.Taints}, timeline.PatchOp{Op: "replace", Index: timeline.WholeList, Taints: v.Edited(edits...)})
}

// Patch is a JSON patch.
func Patch(ops ...timeline.PatchOp) *timeline.Request {
	return &timeline.Request{Form: timeline.FormJSONPatch, Ops: ops}
}

// Append is a JSON patch that adds one taint at the end.
func Append(taint string) *timeline.Request {
	return Patch(timeline.PatchOp{Op: "add", Index: timeline.EndOfList, Taints: Taints(taint)})
}

// RemoveByIndex is a JSON patch that removes whatever is where the view had the taint.
func RemoveByIndex(v View, taint string) *timeline.Request {
	id := Taint(taint).ID()
	return Patch(timeline.PatchOp{Op: "remove", Index: slices.IndexFunc(v.Taints, func(t timeline.Taint) bool { return t.ID() == id })})
}

// ForcedApply is a server-side apply of a list.
func ForcedApply(taints ...string) *timeline.Request {
	r := Whole(timeline.FormApply, Taints(taints...))
	r.FieldManager, r.Force = "applier", true
	return r
}

func (n *Node) set(by *timeline.Actor, status bool, edit timeline.NodeEdit) *timeline.Fact {
	return n.Store(by, timeline.Write{Verb: timeline.VerbPatch, Status: status, Request: &timeline.Request{Form: timeline.FormMerge, Sets: &edit}}, n.Taints)
}

// Report has the kubelet set a condition.
func (n *Node) Report(condition, status string) *timeline.Fact {
	c := timeline.Condition{Type: condition, Status: status}
	n.details.Conditions = append(slices.DeleteFunc(slices.Clone(n.details.Conditions), func(old timeline.Condition) bool { return old.Type == condition }), c)
	return n.set(n.kubelet(), true, timeline.NodeEdit{Conditions: []timeline.Condition{c}})
}

// Mark sets the annotation that says that a readiness rule's bootstrap is completed.
func (n *Node) Mark(by *timeline.Actor, rule string) *timeline.Fact {
	n.details.Marks = append(slices.Clone(n.details.Marks), rule)
	return n.set(by, false, timeline.NodeEdit{Marks: []string{rule}})
}

// Label has the kubelet set a label.
func (n *Node) Label(name, value string) *timeline.Fact {
	n.details.Labels = map[string]string{corev1.LabelOSStable: "linux", name: value}
	return n.set(n.kubelet(), false, timeline.NodeEdit{Labels: map[string]*string{name: &value}})
}

// Delete ends the node.
func (n *Node) Delete(by *timeline.Actor) *timeline.Fact {
	return n.cluster.Record(timeline.Fact{Kind: timeline.KindWrite, Node: n.Name, Actor: by,
		Write: &timeline.Write{Verb: timeline.VerbDelete, Code: http.StatusOK, DeletedUID: n.uid}})
}

// Bind creates a pod in kube-system that tolerates the given keys, and binds it to the node.
func (n *Node) Bind(pod string, tolerated ...string) (creation *timeline.Fact) {
	scheduler := &timeline.Actor{User: "system:kube-scheduler"}
	creation = n.cluster.Record(timeline.Fact{Kind: timeline.KindPod, Actor: scheduler, Pod: &timeline.Pod{Namespace: "kube-system", Name: pod, Tolerations: tolerations(tolerated)}})
	n.cluster.Record(timeline.Fact{Kind: timeline.KindBinding, Node: n.Name, Actor: scheduler, Pod: &timeline.Pod{Namespace: "kube-system", Name: pod}})
	return creation
}

// Evict records a pod's eviction, which does not name its node.
func (c *Cluster) Evict(pod string) {
	c.Record(timeline.Fact{Kind: timeline.KindPodEnd, Actor: Controller("evictor"), Pod: &timeline.Pod{Namespace: "kube-system", Name: pod, Evicted: true}})
}
