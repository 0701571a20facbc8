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

// wholePod returns nil unless the body is a pod with a spec.
func (b *Builder) wholePod(body audit.Body) *audit.Pod {
	if pod := b.pods.Read(body); pod != nil && pod.Spec != nil {
		return pod
	}
	return nil
}

func (b *Builder) pod() {
	e := b.event
	switch create := e.Verb == "create"; {
	case create && (e.Subresource == "binding" || e.Resource == "bindings"):
		b.binding()
	case create && e.Subresource == "eviction":
		b.addPod(timeline.KindPodEnd, "", new(audit.Pod)).Evicted = true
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

func (b *Builder) addPod(kind timeline.Kind, node string, body *audit.Pod) *timeline.Pod {
	pod := &timeline.Pod{
		Namespace: b.String(cmp.Or(b.event.Namespace, body.Metadata.Namespace)),
		Name:      strings.Clone(cmp.Or(body.Metadata.Name, b.event.Name)),
		UID:       strings.Clone(body.Metadata.UID),
	}
	b.add(kind, node).Pod = pod
	return pod
}

func (b *Builder) binding() {
	if binding := b.pods.Read(b.event.Request); binding != nil && binding.Target.Name != "" {
		b.addPod(timeline.KindBinding, binding.Target.Name, binding)
	}
}

func (b *Builder) podCreation() {
	logged := b.wholePod(b.event.Response)
	if logged == nil {
		if logged = b.wholePod(b.event.Request); logged == nil {
			return
		}
	}
	pod := b.addPod(timeline.KindPod, "", logged)
	pod.GenerateName = b.String(logged.Metadata.GenerateName)
	pod.Tolerations, pod.Placement = b.tolerations(logged.Spec.Tolerations), b.placement(logged)
}

// placement shares one value among all the pods of a workload.
func (p *pool) placement(pod *audit.Pod) *timeline.Placement {
	var controller audit.Owner
	for _, owner := range pod.Metadata.Owners {
		if owner.Controller {
			controller = owner
		}
	}
	affinity := pod.Spec.Affinity.Node.Required
	p.key = p.key[:0]
	p.key.text(controller.Kind)
	p.key.text(controller.Name)
	p.key.text(pod.Spec.NodeName)
	p.key.flags(controller.Controller, affinity != nil)
	if affinity != nil {
		p.key.selector(affinity)
	}
	var placement timeline.Placement
	if len(pod.Spec.NodeSelector) > 0 {
		placement.NodeSelector = pod.Spec.NodeSelector
		for _, label := range slices.Sorted(maps.Keys(placement.NodeSelector)) {
			p.key.text(label)
			p.key.text(placement.NodeSelector[label])
		}
	}
	if kept, ok := p.placements[string(p.key)]; ok {
		return kept
	}
	if placement.NodeName, placement.Affinity = p.String(pod.Spec.NodeName), affinity; controller.Controller {
		placement.Owner = p.String(controller.Kind + "/" + controller.Name)
	}
	return p.placements.put(string(p.key), new(placement))
}

func (k *key) selector(selector *corev1.NodeSelector) {
	k.number(len(selector.NodeSelectorTerms))
	for _, term := range selector.NodeSelectorTerms {
		for _, requirements := range [][]corev1.NodeSelectorRequirement{term.MatchExpressions, term.MatchFields} {
			k.number(len(requirements))
			for _, r := range requirements {
				k.text(r.Key)
				k.text(string(r.Operator))
				k.number(len(r.Values))
				for _, value := range r.Values {
					k.text(value)
				}
			}
		}
	}
}

// podStatus keeps a kubelet's word on whether a node agent is Ready.
func (b *Builder) podStatus() {
	e := b.event
	node, byKubelet := strings.CutPrefix(e.User, "system:node:")
	if !byKubelet || !mayBeDaemonPod(e.Name) {
		return
	}
	sent := b.pods.Read(e.Request)
	if sent == nil {
		return
	}
	for _, c := range sent.Status.Conditions {
		if c.Type == string(corev1.PodReady) && c.Status != "" {
			b.addPod(timeline.KindPodStatus, node, new(audit.Pod)).Ready = c.Status == "True"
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
	logged := b.wholePod(response)
	if logged == nil {
		if b.event.Name != "" {
			b.addPod(timeline.KindPodEnd, "", new(audit.Pod)).Evicted = byTaintManager
		}
		return
	}
	pod := b.addPod(timeline.KindPodEnd, logged.Spec.NodeName, logged)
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
