package ask

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// Subject names what an answer is about: a Node, or a Pod as namespace/name.
type Subject struct{ Cluster, Node, Pod string }

// AllAnswers asks why of every node and every pod, at a cost that grows with their sum. The answers have no Coverage.
func (a *Archive) AllAnswers(ctx context.Context, visit func(Subject, Why)) error {
	for _, c := range a.Clusters {
		x := c.podIndex()
		podsOn := map[string][]podName{}
		for _, n := range c.nodes() {
			podsOn[n.Name] = nil
		}
		for _, key := range slices.SortedFunc(maps.Keys(x.facts), func(a, b podName) int {
			return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
		}) {
			lives := x.lives(key)
			node := lives[len(lives)-1].node
			podsOn[node] = append(podsOn[node], key)
		}
		// Going node by node reads each history once.
		for _, node := range slices.Sorted(maps.Keys(podsOn)) {
			if err := c.answerAll(ctx, node, podsOn[node], visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// answerAll takes the empty name for the pods that have no node.
func (c *Cluster) answerAll(ctx context.Context, node string, pods []podName, visit func(Subject, Why)) error {
	verdicts, err := c.load(ctx, node)
	if err != nil {
		return err
	}
	if v := verdicts[node]; len(v.Histories) > 0 {
		visit(Subject{Cluster: c.Name, Node: node}, c.whyNode(node, v, time.Time{}).document())
	}
	for _, key := range pods {
		answer, err := c.whyPod(ctx, &subject{podName: key})
		if err != nil {
			return err
		}
		visit(Subject{Cluster: c.Name, Pod: key.String()}, answer.document())
	}
	return nil
}
