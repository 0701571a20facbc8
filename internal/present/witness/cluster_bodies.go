package witness

import (
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

func (b *builder) pod(f *timeline.Fact) {
	p := f.Pod
	meta := metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, GenerateName: p.GenerateName, UID: types.UID(p.UID)}
	pod := corev1.Pod{TypeMeta: metav1.TypeMeta{Kind: "Pod", APIVersion: "v1"}, ObjectMeta: meta,
		Spec: corev1.PodSpec{NodeName: f.Node, Tolerations: p.Tolerations}}
	switch {
	case f.Kind == timeline.KindBinding:
		b.target("create", "", "pods", p.Namespace, p.Name, "binding")
		setRequest(b, corev1.Binding{TypeMeta: metav1.TypeMeta{Kind: "Binding", APIVersion: "v1"}, ObjectMeta: meta,
			Target: corev1.ObjectReference{Kind: "Node", Name: f.Node}})
	case f.Kind == timeline.KindPod:
		b.target("create", "", "pods", p.Namespace, p.Name, "")
		setRequest(b, pod)
	case f.Kind == timeline.KindPodStatus:
		b.target("patch", "", "pods", p.Namespace, p.Name, "status")
		ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
		if p.Ready {
			ready.Status = corev1.ConditionTrue
		}
		setRequest(b, corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{ready}}})
	case f.ByTaintManager() && f.Node == "":
		b.target("delete", "", "pods", p.Namespace, p.Name, "")
	case p.Evicted && f.Node == "":
		b.target("create", "", "pods", p.Namespace, p.Name, "eviction")
	default:
		b.target("delete", "", "pods", p.Namespace, p.Name, "")
		if p.Evicted {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "DeletionByTaintManager"}}
		}
		setResponse(b, pod)
	}
	if b.Verb == "create" {
		b.ResponseStatus.Code = http.StatusCreated
	}
}

// workloadBody is a DaemonSet or a Deployment.
type workloadBody struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Replicas *int                   `json:"replicas,omitempty"`
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	Status struct {
		NumberReady   int `json:"numberReady,omitempty"`
		ReadyReplicas int `json:"readyReplicas,omitempty"`
	} `json:"status,omitzero"`
}

func (b *builder) workload(w *timeline.Workload) {
	b.target(changeVerb(w.Deleted), "apps", strings.ToLower(w.Kind)+"s", w.Namespace, w.Name, "")
	if w.Deleted || w.Unknown {
		return
	}
	body := workloadBody{TypeMeta: metav1.TypeMeta{Kind: w.Kind, APIVersion: "apps/v1"},
		Metadata: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, ResourceVersion: phrase.Version(w.ResourceVersion)}}
	body.Spec.Template.Spec = corev1.PodSpec{Tolerations: w.Tolerations, NodeSelector: w.NodeSelector, HostNetwork: w.HostNetwork,
		Containers: []corev1.Container{{Name: withheld}}}
	if w.Affinity != nil {
		body.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: w.Affinity}}
	}
	if w.ScaledToZero {
		body.Spec.Replicas = new(0)
	}
	if w.Running && w.Kind == "DaemonSet" {
		body.Status.NumberReady = 1
	} else if w.Running {
		body.Status.ReadyReplicas = 1
	}
	setResponse(b, body)
}

func changeVerb(deleted bool) string {
	if deleted {
		return "delete"
	}
	return "update"
}

const ruleGroup, ruleVersion, ruleResource = "readiness.node.x-k8s.io", "v1alpha1", "nodereadinessrules"

type requirement struct {
	Type           string `json:"type"`
	RequiredStatus string `json:"requiredStatus"`
	DefaultStatus  string `json:"defaultStatus,omitempty"`
}

type ruleBody struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Conditions      []requirement         `json:"conditions"`
		ConditionPolicy string                `json:"conditionPolicy,omitempty"`
		EnforcementMode string                `json:"enforcementMode"`
		NodeSelector    *metav1.LabelSelector `json:"nodeSelector,omitempty"`
		Taint           timeline.Taint        `json:"taint"`
	} `json:"spec"`
}

func (b *builder) rule(r *timeline.ReadinessRule) {
	b.target(changeVerb(r.Deleted), ruleGroup, ruleResource, "", r.Name, "")
	if r.Deleted {
		return
	}
	body := ruleBody{TypeMeta: metav1.TypeMeta{Kind: "NodeReadinessRule", APIVersion: ruleGroup + "/" + ruleVersion},
		Metadata: metav1.ObjectMeta{Name: r.Name, UID: types.UID(r.UID)}}
	body.Spec.EnforcementMode, body.Spec.NodeSelector, body.Spec.Taint = "bootstrap-only", r.NodeSelector, r.Taint
	if r.Continuous {
		body.Spec.EnforcementMode = "continuous"
	}
	if r.AnyOf {
		body.Spec.ConditionPolicy = "anyOf"
	}
	defaults := &timeline.NodeDetails{Conditions: r.Defaults}
	for _, c := range r.Conditions {
		body.Spec.Conditions = append(body.Spec.Conditions, requirement{c.Type, c.Status, defaults.Condition(c.Type)})
	}
	setResponse(b, body)
}

func (b *builder) renewal(r *timeline.Renewal) {
	b.target("update", "coordination.k8s.io", "leases", metav1.NamespaceSystem, r.Lease, "")
	lease := metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: "Lease", APIVersion: "coordination.k8s.io/v1"},
		ObjectMeta: metav1.ObjectMeta{Name: r.Lease, ResourceVersion: phrase.Version(r.Replaces)}}
	setRequest(b, lease)
	lease.ResourceVersion = phrase.Version(r.Version)
	setResponse(b, lease)
}
