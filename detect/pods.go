package detect

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"taintobserver/timeline"
)

// podKey names a pod or, where only that was logged, the prefix of its generated name.
type podKey struct {
	namespace, name string
	generated       bool
}

func podKeyOf(p *timeline.Pod) podKey {
	if p.Name == "" {
		return podKey{p.Namespace, generatedPrefix(p.GenerateName), true}
	}
	return podKey{p.Namespace, p.Name, false}
}

// The apiserver cuts generateName to this length and adds a random suffix.
const generatedPrefixLength, generatedSuffixLength = 58, 5

func generatedPrefix(name string) string { return name[:min(len(name), generatedPrefixLength)] }

func podName(p *timeline.Pod) string { return p.Namespace + "/" + p.Name }

// podIndex holds pods' creations and ends, in time order.
type podIndex map[podKey][]*timeline.Fact

func (p podIndex) expire(before time.Time) {
	for key, facts := range p {
		if facts[len(facts)-1].Completed.Before(before) {
			delete(p, key)
		} else if old, _ := splitAt(facts, before); len(old) > 2 {
			p[key] = slices.Delete(facts, 0, len(old)-2)
		}
	}
}

// podFacts notes the question, so that a late answer moves the revision.
func (c *Cluster) podFacts(key podKey, asked time.Time) []*timeline.Fact {
	c.podsAsked.Store(key, asked)
	return c.pods[key]
}

// tolerationsOf returns those of a bound pod, and whether its creation is in the log.
func (c *Cluster) tolerationsOf(binding *timeline.Fact) ([]corev1.Toleration, bool) {
	if created := c.creationOf(binding); created != nil {
		return slices.Concat(created.Pod.Tolerations, podDefaultTolerations), true
	}
	return nil, false
}

// creationOf returns the creation of the pod that a fact names, or nil.
func (c *Cluster) creationOf(binding *timeline.Fact) *timeline.Fact {
	pod := binding.Pod
	keys := []podKey{podKeyOf(pod), {pod.Namespace, pod.Name[:max(0, len(pod.Name)-generatedSuffixLength)], true}}
	for _, key := range keys {
		created, _ := splitAt(c.podFacts(key, binding.Completed), binding.Completed)
		for _, f := range slices.Backward(created) {
			if f.Kind == timeline.KindPod && samePod(f.Pod, pod) {
				return f
			}
		}
	}
	return nil
}

func samePod(a, b *timeline.Pod) bool { return a.UID == "" || b.UID == "" || a.UID == b.UID }

// endOf returns the first eviction or deletion of a bound pod, or nil.
func (c *Cluster) endOf(binding *timeline.Fact) *timeline.Fact {
	_, later := splitAt(c.podFacts(podKeyOf(binding.Pod), binding.Completed), binding.Received)
	for _, f := range later {
		if f.Kind == timeline.KindPodEnd && samePod(f.Pod, binding.Pod) {
			return f
		}
	}
	return nil
}

func tolerates(tolerations []corev1.Toleration, t timeline.Taint) bool {
	if t.IsCordon() {
		t.Key = timeline.UnschedulableKey
	}
	taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
	return scheduling.TolerationsTolerateTaint(klog.Logger{}, tolerations, &taint, true)
}

func tolerateAll(effect corev1.TaintEffect, keys ...string) []corev1.Toleration {
	tolerations := make([]corev1.Toleration, len(keys))
	for i, key := range keys {
		tolerations[i] = corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
	}
	return tolerations
}

// Kubernetes adds these by itself: admission to every pod, and the DaemonSet controller to its own.
var (
	podDefaultTolerations = tolerateAll(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	daemonTolerations     = tolerateAll(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	hostNetworkDaemonTolerations = tolerateAll(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
)

func workloadTolerations(w *timeline.Workload) []corev1.Toleration {
	tolerations := slices.Concat(w.Tolerations, podDefaultTolerations)
	if w.Kind == "DaemonSet" {
		tolerations = append(tolerations, daemonTolerations...)
		if w.HostNetwork {
			tolerations = append(tolerations, hostNetworkDaemonTolerations...)
		}
	}
	return tolerations
}
