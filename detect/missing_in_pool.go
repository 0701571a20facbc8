package detect

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"taintobserver/timeline"
)

// This file holds the missing taint of a node that is unlike its pool.

// poolPeers is how many earlier nodes show what a pool's nodes are created with.
const poolPeers = 4

var usualPoolLabels = []string{"karpenter.sh/nodepool", "cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup",
	"alpha.eksctl.io/nodegroup-name", "kubernetes.azure.com/agentpool", "agentpool"}

// PeerLabels lists the node labels by which rules find a node's pool and its zone.
func (c *Config) PeerLabels() []string {
	return slices.Concat(c.poolLabels, usualPoolLabels, []string{corev1.LabelTopologyRegion, corev1.LabelTopologyZone,
		corev1.LabelFailureDomainBetaRegion, corev1.LabelFailureDomainBetaZone})
}

// poolOf returns LABEL=VALUE of the first pool that the node is seen in, or "".
func (c *Config) poolOf(h *timeline.History) string {
	for i := range h.Steps[:min(len(h.Steps), searchDepth)] {
		labels := labelsOf(&h.Steps[i])
		if len(labels) == 0 || i > 0 && h.Steps[i].Details == h.Steps[i-1].Details {
			continue
		}
		for _, names := range [][]string{c.poolLabels, usualPoolLabels} {
			if at := slices.IndexFunc(names, func(name string) bool { return labels[name] != "" }); at >= 0 {
				return names[at] + "=" + labels[names[at]]
			}
		}
	}
	return ""
}

type poolTaint struct {
	pool string
	id   timeline.TaintID
}

func (s *contribution) noteBirth(t *historyIndex, config *Config) {
	if len(t.moves) == 0 || t.moves[0].Kind != timeline.StepCreated {
		return
	}
	pool, taints := config.poolOf(t.History), t.moves[0].After
	if pool == "" {
		return
	}
	s.note(topic{kind: poolBirth, name: pool}, peerEvent{node: t.Node, span: span{t.Created, t.Created}, taints: taints})
	for _, taint := range taints {
		if e := config.catalogue.find(taint.Key); taint.Blocks() && (e == nil || e.Class == classBootstrap) {
			s.poolTaints = append(s.poolTaints, poolTaint{pool, taint.ID()})
		}
	}
}

func (j *judge) findUnlikePool() {
	pool := j.config.poolOf(j.History)
	if pool == "" {
		return
	}
	for id := range j.context().known.usualInPool[pool] {
		if j.moves[0].After.Has(id) || j.classOf(id.Key) != classBootstrap {
			continue
		}
		births := j.peerEvents(topic{kind: poolBirth, name: pool})
		at := firstFrom(births, j.Created)
		later := filter(births[at:min(len(births), at+1+poolPeers)], func(e peerEvent) bool { return e.node != j.Node })
		bornWith := func(e peerEvent) bool { return e.taints.Has(id) }
		reach := poolPeers
		if slices.ContainsFunc(later, bornWith) {
			// The pool has not changed, so other nodes without the taint are faults too.
			reach *= 2
		} else if len(later) > 0 {
			continue
		}
		earlier := filter(births[max(0, at-reach):at], bornWith)
		if len(earlier) < poolPeers {
			continue
		}
		taint, _ := earlier[len(earlier)-1].taints.Find(id)
		if f := j.missingSinceBirth(taint); f != nil {
			f.Summary = fmt.Sprintf("The node registered without the startup taint %s, unlike the rest of its pool, and %s scheduled on it.", id, podsWere(f.Harm.Bound))
			f.explain(fmt.Sprintf("At least %d earlier nodes of %s were created with that taint, the last of them %s.", poolPeers, pool, earlier[len(earlier)-1].node))
			f.Fix = "Compare this node's image, user data and kubelet config with those of its pool, and restart the pods if they came up broken."
		}
	}
}
