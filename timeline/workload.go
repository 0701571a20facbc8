package timeline

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod identifies a pod. Nothing of its containers is kept.
type Pod struct {
	Namespace string `json:"namespace"`
	// Name is empty for a creation with GenerateName whose response was not logged.
	Name         string `json:"name,omitempty"`
	GenerateName string `json:"generateName,omitempty"`
	UID          string `json:"uid,omitempty"`
	// Tolerations are set for KindPod, which is kept only when a body was logged, and for an eviction that names its Node.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// Evicted marks a KindPodEnd of a pod that the eviction API or the taint manager evicted. See Fact.Evicts.
	Evicted bool `json:"evicted,omitempty"`
	// Ready is the status that a KindPodStatus reports.
	Ready bool `json:"ready,omitempty"`
	// Placement is set for KindPod. It is nil in facts that were stored before it was kept.
	Placement *Placement `json:"placement,omitempty"`
}

// Placement is what a pod's spec says of where it may run, and who made it. Pods of one workload share one.
type Placement struct {
	// Owner is the Kind/name of the pod's controller, if it has one.
	Owner string `json:"owner,omitempty"`
	// NodeName is set for a pod that bypasses the scheduler.
	NodeName     string            `json:"nodeName,omitempty"`
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Affinity is the required node affinity.
	Affinity *corev1.NodeSelector `json:"affinity,omitempty"`
}

// Workload is what decides where the pods of a DaemonSet or Deployment may run.
type Workload struct {
	// Kind is DaemonSet or Deployment.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Deleted   bool   `json:"deleted,omitempty"`
	// Unknown marks an accepted write that may have changed the fields below, and whose result was not logged.
	Unknown         bool   `json:"unknown,omitempty"`
	ResourceVersion uint64 `json:"resourceVersion,omitempty"`

	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	// Affinity is the required node affinity.
	Affinity    *corev1.NodeSelector `json:"affinity,omitempty"`
	HostNetwork bool                 `json:"hostNetwork,omitempty"`
	// ScaledToZero marks a Deployment with no replicas.
	ScaledToZero bool `json:"scaledToZero,omitempty"`
	// Running marks a workload whose status reports a ready pod.
	Running bool `json:"running,omitempty"`
}

// ReadinessRule is the spec of a NodeReadinessRule. It is kept only when a whole body, or a deletion, was logged.
type ReadinessRule struct {
	Name    string `json:"name"`
	UID     string `json:"uid,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	Taint   Taint  `json:"taint,omitzero"`
	// Conditions hold the status that each condition must have before the taint is lifted.
	Conditions []Condition `json:"conditions,omitempty"`
	// AnyOf means that one of the conditions is enough.
	AnyOf bool `json:"anyOf,omitempty"`
	// Defaults hold the status to assume for a condition that the node lacks. Without one it is Unknown.
	Defaults []Condition `json:"defaults,omitempty"`
	// Continuous is false for the enforcement mode bootstrap-only.
	Continuous   bool                  `json:"continuous,omitempty"`
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
}
