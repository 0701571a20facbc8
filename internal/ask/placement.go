package ask

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"taintobserver/timeline"
)

// placement decides where a pod may run, with the scheduler's own helpers.
type placement struct {
	tolerations []corev1.Toleration
	affinity    nodeaffinity.RequiredNodeAffinity
	// needsLabels is set if a node's name is not enough to tell whether it is selected.
	needsLabels bool
}

func newPlacement(tolerations []corev1.Toleration, selector map[string]string, required *corev1.NodeSelector) placement {
	affinity := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	byLabel := func(term corev1.NodeSelectorTerm) bool { return len(term.MatchExpressions) > 0 }
	return placement{tolerations, nodeaffinity.NewRequiredNodeAffinity(selector, affinity),
		len(selector) > 0 || required != nil && slices.ContainsFunc(required.NodeSelectorTerms, byLabel)}
}

func (p placement) selects(node string, labels map[string]string) (selected, known bool) {
	if labels == nil && p.needsLabels {
		return false, false
	}
	selected, err := p.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: labels}})
	return selected, err == nil
}

// asScheduled gives the cordon the key by which the scheduler lets a pod tolerate it.
func asScheduled(t timeline.Taint) *corev1.Taint {
	if t.IsCordon() {
		t.Key = timeline.UnschedulableKey
	}
	return &corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
}

func (p placement) blockedBy(t timeline.Taint) bool {
	return t.Blocks() && !scheduling.TolerationsTolerateTaint(klog.Logger{}, p.tolerations, asScheduled(t), true)
}

// blockers leaves out the taint that only mirrors a cordon.
func (p placement) blockers(taints timeline.Taints) timeline.Taints {
	var blockers timeline.Taints
	for _, t := range taints {
		if p.blockedBy(t) && (t.Key != timeline.UnschedulableKey || !taints.Has(timeline.Cordon().ID())) {
			blockers = append(blockers, t)
		}
	}
	return blockers
}

// patience returns how long the pod stays under a NoExecute taint. The taint manager uses the first toleration that matches.
func (p placement) patience(t timeline.Taint) (wait time.Duration, forever bool) {
	for i, toleration := range p.tolerations {
		if scheduling.TolerationsTolerateTaint(klog.Logger{}, p.tolerations[i:i+1], asScheduled(t), true) {
			if toleration.TolerationSeconds == nil {
				return 0, true
			}
			return time.Duration(min(max(0, *toleration.TolerationSeconds), 1<<31)) * time.Second, false
		}
	}
	return 0, false
}

// tolerationFor returns YAML. A value is quoted, since true or 1 would not be a string.
func tolerationFor(t timeline.Taint) string {
	taint := asScheduled(t)
	if taint.Value == "" {
		return fmt.Sprintf("- key: %s\n  operator: Exists\n  effect: %s", strconv.Quote(taint.Key), taint.Effect)
	}
	return fmt.Sprintf("- key: %s\n  operator: Equal\n  value: %s\n  effect: %s", strconv.Quote(taint.Key), strconv.Quote(taint.Value), taint.Effect)
}
