package detect

import (
	"fmt"
	"time"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// MissingTaint is a taint that a node should have, and has lacked for the grace time. There are three:
// a lasting taint that the Node had until it was deleted and registered again; a startup taint that the
// rest of its pool is created with; and the NoExecute taint of an unreachable node. The first two count
// only once a pod that does not tolerate the taint was bound. No write shows the fault, so it is medium at most.
const MissingTaint Kind = "missing-taint"

var missingTaintRule = Rule{
	Kind: MissingTaint, Title: "Missing taint",
	Help:      "A node lacks a taint that it should have.",
	StaysOpen: true, Needs: []Need{NeedsNodeBodies, NeedsBindings}, BuildsOn: []Kind{LostUpdate, DuplicateTaint, RefusedTaint}, warns: always,
	find: findMissingTaints,
}

func findMissingTaints(j *judge) {
	if len(j.Pods) > 0 && len(j.moves) > 0 && j.moves[0].Kind == timeline.StepCreated {
		j.findLostWithNode()
		j.findUnlikePool()
	}
	j.findUnevicted()
}

func (j *judge) findLostWithNode() {
	for _, taint := range j.lastingBefore() {
		f := j.missingSinceBirth(taint)
		if f == nil {
			continue
		}
		f.Summary = fmt.Sprintf("The Node was deleted and registered again without %s, and %s scheduled on it.", taint.ID(), podsWere(f.Harm.Bound))
		f.explain("A taint is part of the Node object, and is deleted with it. The kubelet registers only the taints in its own config.")
		f.Fix = "Put the taint in the kubelet's registerWithTaints, or in the node pool's settings, so that it comes back with the Node."
		f.citeStep(j.previous.Last(), "the earlier Node ended with "+phrase.Taints(j.previous.Last().After))
		if j.GapBetween(j.previous.Last().Time, j.Created) {
			f.doubt(missingWrites)
		}
	}
}

// lastingBefore returns the lasting taints that the node's previous life had to its end.
func (j *judge) lastingBefore() timeline.Taints {
	if j.previous == nil || j.previous.Last() == nil || j.Created.Sub(j.previous.Last().Time) > LookBack {
		return nil
	}
	end := j.previous.Last()
	// A cloud gives the name, which is an address, to a new machine of any pool.
	before, now := j.config.poolOf(j.previous), j.config.poolOf(j.History)
	if end.Unsure || before != "" && now != "" && before != now {
		return nil
	}
	return filter(end.After, func(t timeline.Taint) bool { return t.Blocks() && lasting(t.Key, j.classOf(t.Key)) })
}

// missingSinceBirth reports a taint that the node did not get in the grace time, if that let a pod in. The caller words it.
func (j *judge) missingSinceBirth(taint timeline.Taint) *Finding {
	born, due := &j.moves[0], j.Created.Add(j.limits.Grace)
	var added *move
	for _, id := range j.ids {
		if id.Key == taint.Key && added == nil {
			added = &j.moves[j.edits[id][0]]
		}
	}
	end, ended := j.endOfStay(stay{off: added})
	if ended && end.Before(due) || j.mayHaveGone(stay{on: born, off: added}, due) || !j.reached(due) {
		return nil
	}
	if !ended {
		end = j.now
	}
	let, sure := j.letIn(taint, j.Created, end)
	if len(let) == 0 {
		return nil
	}
	taint.TimeAdded = time.Time{}
	f := j.report(MissingTaint, taint, born.Fact, "")
	f.Confidence, f.Harm = Medium, &Harm{}
	f.citeMove(born)
	for _, binding := range let {
		f.Harm.Bound = j.noteHarm(f, f.Harm.Bound, binding, "scheduled ")
	}
	f.citeMove(added)
	j.resolve(f, added)
	if !sure {
		f.doubt("The pods' creation is not in the log, so they may tolerate the taint.")
		f.Confidence = Low
	}
	if j.unseenBetween(j.Created, due) {
		f.doubt(missingWrites)
	}
	return f
}

// letIn returns the bindings of pods that are known not to tolerate a taint or, failing that, of those that may not.
func (j *judge) letIn(taint timeline.Taint, from, to time.Time) (bindings []*timeline.Fact, sure bool) {
	var unknown []*timeline.Fact
	for _, f := range j.podsBetween(from, to) {
		if f.Kind != timeline.KindBinding {
			continue
		}
		if tolerations, known := j.context().tolerationsOf(f); !known {
			unknown = append(unknown, f)
		} else if !tolerates(tolerations, taint) {
			bindings = append(bindings, f)
		}
	}
	if bindings == nil {
		return unknown, false
	}
	return bindings, true
}

func podsWere(pods []string) string {
	if len(pods) == 1 {
		return "pod " + pods[0] + " was"
	}
	return phrase.Count(len(pods), "pod") + " were"
}
