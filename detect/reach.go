package detect

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"taintobserver/timeline"
)

// outline is the little that other nodes' verdicts need of one node's life.
type outline struct {
	node             string
	created, deleted time.Time
	// phases are the latest of the node's lists. Before the first, its taints count as unknown.
	phases   []phase
	bindings []*timeline.Fact
}

type phase struct {
	from   time.Time
	known  bool
	taints timeline.Taints
	labels map[string]string
}

// outlinePhases bounds an outline's size.
const outlinePhases = 8

func newOutline(t *historyIndex) (outline, bool) {
	o := outline{node: t.Node, created: t.Created, deleted: t.Deleted}
	// A name that was only ever refused is no node.
	if len(t.Steps) == 0 && len(t.Pods) == 0 && len(t.Reads) == 0 {
		return o, false
	}
	phases := make([]phase, 0, outlinePhases)
	for i := len(t.Steps) - 1; i >= 0; i-- {
		s := &t.Steps[i]
		p := phase{from: s.Time, known: s.Known && s.Kind != timeline.StepHole, taints: s.After}
		if s.Details != nil {
			p.labels = s.Details.Labels
		}
		if s.Kind == timeline.StepCreated {
			p.from = t.Created
		}
		if n := len(phases) - 1; n >= 0 && phases[n].sameState(p) {
			phases[n].from = p.from
		} else if len(phases) < outlinePhases {
			phases = append(phases, p)
		} else {
			break
		}
	}
	slices.Reverse(phases)
	o.phases = phases
	o.bindings = filter(t.Pods, func(f *timeline.Fact) bool { return f.Kind == timeline.KindBinding })
	return o, true
}

func (p phase) sameState(q phase) bool {
	return p.known == q.known && p.taints.Equal(q.taints) && maps.Equal(p.labels, q.labels)
}

func (o outline) equal(p outline) bool {
	return o.created.Equal(p.created) && o.deleted.Equal(p.deleted) && len(o.bindings) == len(p.bindings) &&
		slices.EqualFunc(o.phases, p.phases, func(a, b phase) bool { return a.from.Equal(b.from) && a.sameState(b) })
}

// placement decides where one workload's pods may run, with the scheduler's own helpers.
type placement struct {
	workload    *timeline.Workload
	tolerations []corev1.Toleration
	affinity    nodeaffinity.RequiredNodeAffinity
}

func newPlacement(w *timeline.Workload) placement {
	affinity := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: w.Affinity}}
	return placement{w, workloadTolerations(w), nodeaffinity.NewRequiredNodeAffinity(w.NodeSelector, affinity)}
}

// selects is true for a node whose labels are unknown.
func (p placement) selects(node string, labels map[string]string) bool {
	if labels == nil {
		return true
	}
	ok, err := p.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: labels}})
	return ok || err != nil
}

// blockers returns the taints that keep the workload off a node. NoSchedule does not stop a pod that is already bound.
func (p placement) blockers(taints timeline.Taints, bound bool) timeline.Taints {
	return filter(taints, func(t timeline.Taint) bool { return (!bound || t.Effect == timeline.NoExecute) && p.blockedBy(t) })
}

func (p placement) blockedBy(t timeline.Taint) bool {
	return t.Blocks() && !tolerates(p.tolerations, t)
}

// owns goes by name, since a binding does not name the pod's owner.
func (p placement) owns(pod *timeline.Pod) bool {
	suffix, ok := strings.CutPrefix(pod.Name, p.workload.Name+"-")
	return ok && pod.Namespace == p.workload.Namespace && strings.Count(suffix, "-") <= 1 && (p.workload.Kind != "DaemonSet" || !strings.Contains(suffix, "-"))
}

// boundSpans returns when each pod of the workload was bound to a node.
func (c *Cluster) boundSpans(p placement, pods []*timeline.Fact) []span {
	var bound []span
	for _, f := range pods {
		if f.Kind == timeline.KindBinding && p.owns(f.Pod) {
			s := span{f.Received, forever}
			if end := c.endOf(f); end != nil {
				s.to = end.Completed
			}
			bound = append(bound, s)
		}
	}
	return bound
}

// reach says when a workload that serves the whole cluster could run on some node, and what kept it off the others.
type reach struct {
	open     spans
	blockers map[timeline.TaintID]bool
}

func (r *reach) openAt(at time.Time) bool {
	_, open := r.open.around(at)
	return open
}

// reachOf walks every node once and is cached, so that a fleet of stuck nodes is not quadratic.
func (c *Cluster) reachOf(p placement) *reach {
	c.peersMatter.Store(true)
	if cached, ok := c.derived.Load(p.workload); ok {
		return cached.(*reach)
	}
	r := &reach{blockers: map[timeline.TaintID]bool{}}
	var open []span
	for _, l := range c.contributions {
		for _, o := range l.lives {
			open = append(open, c.openSpans(p, o, r.blockers)...)
		}
	}
	r.open = mergeSpans(open)
	c.derived.Store(p.workload, r)
	return r
}

func (c *Cluster) openSpans(p placement, o outline, blockers map[timeline.TaintID]bool) []span {
	var open []span
	add := func(within, s span) {
		if s.from.Before(within.from) {
			s.from = within.from
		}
		if s.to.After(within.to) {
			s.to = within.to
		}
		if s.from.Before(s.to) {
			open = append(open, s)
		}
	}
	life := span{o.created, forever}
	if !o.deleted.IsZero() {
		life.to = o.deleted
	}
	bound := c.boundSpans(p, o.bindings)
	phases := append([]phase{{}}, o.phases...)
	for i, ph := range phases {
		during := span{ph.from, life.to}
		if i+1 < len(phases) {
			during.to = phases[i+1].from
		}
		selected := p.selects(o.node, ph.labels)
		var keptOff, evicted bool
		for _, t := range ph.taints {
			if p.blockedBy(t) {
				keptOff, evicted = true, evicted || t.Effect == timeline.NoExecute
				blockers[t.ID()] = blockers[t.ID()] || selected
			}
		}
		if selected && (!ph.known || !keptOff) {
			add(life, during)
		} else if !evicted {
			for _, s := range bound {
				add(during, s)
			}
		}
	}
	return open
}
