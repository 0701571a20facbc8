package facts

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"taintobserver/ingest/internal/audit"
	"taintobserver/timeline"
)

type loggedPod struct {
	object
	Spec *struct {
		NodeName     string              `json:"nodeName"`
		Tolerations  []corev1.Toleration `json:"tolerations"`
		NodeSelector map[string]string   `json:"nodeSelector"`
		Affinity     loggedAffinity      `json:"affinity"`
	} `json:"spec"`
	Status loggedPodStatus `json:"status"`
}

type loggedPodStatus struct {
	Conditions []struct {
		Type   string `json:"type"`
		Status string `json:"status"`
		Reason string `json:"reason"`
	} `json:"conditions"`
}

func decodePod(body audit.Body) (*loggedPod, bool) {
	var pod loggedPod
	return &pod, body.Decode(&pod) && pod.Spec != nil
}

func (b *Builder) pod() {
	e := b.event
	switch create := e.Verb == "create"; {
	case create && (e.Subresource == "binding" || e.Resource == "bindings"):
		b.binding()
	case create && e.Subresource == "eviction":
		b.addPod(timeline.KindPodEnd, "", object{}).Evicted = true
	case e.Subresource == "status":
		b.podStatus()
	case e.Subresource != "" || e.Resource != "pods":
	case create:
		b.podCreation()
	case e.Verb == "delete":
		b.podDeletion(e.Response)
	case e.Verb == "deletecollection":
		items, _ := listItems(e.Response)
		for _, item := range items {
			b.podDeletion(item)
		}
	}
}

func (b *Builder) addPod(kind timeline.Kind, node string, body object) *timeline.Pod {
	pod := &timeline.Pod{
		Namespace: b.String(cmp.Or(b.event.Namespace, body.Metadata.Namespace)),
		Name:      b.String(cmp.Or(body.Metadata.Name, b.event.Name)),
		UID:       b.String(body.Metadata.UID),
	}
	b.add(kind, node).Pod = pod
	return pod
}

func (b *Builder) binding() {
	var binding struct {
		object
		Target struct {
			Name string `json:"name"`
		} `json:"target"`
	}
	if b.event.Request.Decode(&binding) && binding.Target.Name != "" {
		b.addPod(timeline.KindBinding, binding.Target.Name, binding.object)
	}
}

func (b *Builder) podCreation() {
	logged, ok := decodePod(b.event.Response)
	if !ok {
		if logged, ok = decodePod(b.event.Request); !ok {
			return
		}
	}
	pod := b.addPod(timeline.KindPod, "", logged.object)
	pod.GenerateName = b.String(logged.Metadata.GenerateName)
	pod.Tolerations, pod.Placement = b.tolerations(logged.Spec.Tolerations), b.placement(logged)
}

// placement shares one value among all the pods of a workload.
func (p *pool) placement(pod *loggedPod) *timeline.Placement {
	placement := timeline.Placement{NodeName: pod.Spec.NodeName, Affinity: pod.Spec.Affinity.Node.Required}
	for _, owner := range pod.Metadata.Owners {
		if owner.Controller {
			placement.Owner = owner.Kind + "/" + owner.Name
		}
	}
	p.key = p.key[:0]
	p.key.text(placement.Owner)
	p.key.text(placement.NodeName)
	if placement.Affinity != nil {
		p.key.text(placement.Affinity.String())
	}
	for _, label := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		placement.NodeSelector = pod.Spec.NodeSelector
		p.key.text(label)
		p.key.text(pod.Spec.NodeSelector[label])
	}
	if kept, ok := p.placements[string(p.key)]; ok {
		return kept
	}
	return p.placements.put(string(p.key), &placement)
}

// podStatus keeps a kubelet's word on whether a node agent is Ready.
func (b *Builder) podStatus() {
	e := b.event
	node, byKubelet := strings.CutPrefix(e.User, "system:node:")
	if !byKubelet || !mayBeDaemonPod(e.Name) {
		return
	}
	var sent struct {
		Status loggedPodStatus `json:"status"`
	}
	if !e.Request.Decode(&sent) {
		return
	}
	for _, c := range sent.Status.Conditions {
		if c.Type == string(corev1.PodReady) && c.Status != "" {
			b.addPod(timeline.KindPodStatus, node, object{}).Ready = c.Status == "True"
			return
		}
	}
}

// mayBeDaemonPod goes by the name, since a patch does not show the owner: a DaemonSet's pod
// has one random suffix, a Deployment's a hash before that, and a CronJob's a time.
func mayBeDaemonPod(name string) bool {
	const suffixLength, shortestHash = 5, 8
	// Kubernetes leaves vowels and look-alikes out of random text.
	random := func(part string) bool { return strings.Trim(part, "bcdfghjklmnpqrstvwxz0123456789") == "" }
	at := strings.LastIndexByte(name, '-')
	if at < 0 || len(name)-at-1 != suffixLength || !random(name[at+1:]) {
		return false
	}
	before := name[strings.LastIndexByte(name[:at], '-')+1 : at]
	return len(before) < shortestHash || !random(before)
}

func (b *Builder) podDeletion(response audit.Body) {
	user := b.event.User
	byTaintManager := strings.HasSuffix(user, ":node-controller") || strings.HasSuffix(user, ":taint-eviction-controller")
	logged, ok := decodePod(response)
	if !ok {
		if b.event.Name != "" {
			b.addPod(timeline.KindPodEnd, "", object{}).Evicted = byTaintManager
		}
		return
	}
	pod := b.addPod(timeline.KindPodEnd, logged.Spec.NodeName, logged.object)
	pod.Evicted = byTaintManager
	for _, c := range logged.Status.Conditions {
		if c.Type == string(corev1.DisruptionTarget) && c.Status != "False" && (c.Reason == "DeletionByTaintManager" || c.Reason == "EvictionByEvictionAPI") {
			pod.Evicted = true
		}
	}
	if pod.Evicted {
		pod.Tolerations = b.tolerations(logged.Spec.Tolerations)
	}
}

// tolerations shares one list among all the pods of a workload.
func (p *pool) tolerations(list []corev1.Toleration) []corev1.Toleration {
	if len(list) == 0 {
		return nil
	}
	p.key = p.key[:0]
	for _, t := range list {
		p.key.text(t.Key)
		p.key.text(string(t.Operator))
		p.key.text(t.Value)
		p.key.text(string(t.Effect))
		p.key.flags(t.TolerationSeconds != nil)
		if t.TolerationSeconds != nil {
			p.key.number(int(*t.TolerationSeconds))
		}
	}
	if kept, ok := p.tolerationLists[string(p.key)]; ok {
		return kept
	}
	return p.tolerationLists.put(string(p.key), list[:len(list):len(list)])
}
