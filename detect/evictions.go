package detect

import (
	"slices"
	"time"

	"taintobserver/timeline"
)

// evictionsOn returns the first eviction of each pod of a life, in time order. The taint manager deletes a pod again
// at each change of its node, and the eviction API does not name the node.
func (c *Cluster) evictionsOn(h *timeline.History) []*timeline.Fact {
	var evictions []*timeline.Fact
	var ended map[podKey]*timeline.Fact
	for _, f := range h.Pods {
		key := podKeyOf(f.Pod)
		if earlier := ended[key]; f.Kind == timeline.KindPodEnd && earlier != nil && samePod(earlier.Pod, f.Pod) {
			continue
		}
		delete(ended, key)
		if act := c.evictionAround(f); act != nil {
			if ended == nil {
				ended = map[podKey]*timeline.Fact{}
			}
			ended[key], evictions = act, append(evictions, act)
		}
	}
	slices.SortStableFunc(evictions, func(a, b *timeline.Fact) int { return a.Completed.Compare(b.Completed) })
	return evictions
}

// longestTermination is how long before a pod's final deletion its eviction is looked for.
const longestTermination = time.Hour

// evictionAround looks after a binding, or at and before an end that names the node.
func (c *Cluster) evictionAround(f *timeline.Fact) (act *timeline.Fact) {
	before, after := splitAt(c.pods[podKeyOf(f.Pod)], f.Received)
	if f.Kind == timeline.KindBinding {
		if len(after) > 0 && after[0].Node == "" && after[0].Evicts() && samePod(after[0].Pod, f.Pod) {
			return after[0]
		}
		return nil
	}
	if f.Evicts() {
		act = f
	}
	for _, earlier := range slices.Backward(before) {
		if earlier.Kind != timeline.KindPodEnd || earlier.Node != "" || !samePod(earlier.Pod, f.Pod) || f.Received.Sub(earlier.Received) > longestTermination {
			break
		}
		if earlier.Evicts() {
			act = earlier
		}
	}
	return act
}
