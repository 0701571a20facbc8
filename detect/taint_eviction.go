package detect

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// TaintEviction is the taint manager's deletion of pods that nobody wanted. It is high when a program other than its
// remover puts a NoExecute startup taint back on a node that is no longer new, and the remover lifts it within a minute.
// It is medium when a pod is deleted although it tolerates for ever each NoExecute taint that the node has. A person's
// taint, a health check's own and a real outage are none, and a lost update already lists the pods that it evicted.
const TaintEviction Kind = "taint-eviction"

var taintEvictionRule = Rule{
	Kind: TaintEviction, Title: "Taint eviction",
	Help:      "Pods were evicted for a NoExecute taint that should not have been there.",
	EndsQuiet: true, Needs: []Need{NeedsNodeBodies, NeedsPodDeletions}, BuildsOn: []Kind{LostUpdate}, warns: always,
	find: findTaintEvictions,
}

// evictionLag is how soon a remover must lift a taint to disown it, and how far the taint manager's queue may lag behind a node.
const evictionLag = time.Minute

// eviction is a pod's deletion, and the stay of the taint that is to blame.
type eviction struct {
	*timeline.Fact
	stay
	// putBack marks the sure case.
	putBack bool
}

func findTaintEvictions(j *judge) {
	noExecute := filter(j.ids, func(id timeline.TaintID) bool { return id.Effect == timeline.NoExecute })
	if len(noExecute) == 0 || len(j.Pods) == 0 {
		return
	}
	// An eviction that does not name its node comes through the context.
	j.context()
	found := map[timeline.TaintID][]eviction{}
	for _, f := range j.evictions {
		if e, wrong := j.weighEviction(f, noExecute); wrong {
			found[e.taint.ID()] = append(found[e.taint.ID()], e)
		}
	}
	for _, id := range noExecute {
		for _, episode := range episodes(found[id], func(e eviction) time.Time { return e.Completed }, j.limits.EpisodeQuiet) {
			j.reportEviction(episode)
		}
	}
}

func (j *judge) weighEviction(f *timeline.Fact, noExecute []timeline.TaintID) (e eviction, wrong bool) {
	if !f.ByTaintManager() {
		return e, false
	}
	tolerations := f.Pod.Tolerations
	if tolerations == nil {
		if created := j.cluster.creationOf(f); created != nil {
			tolerations = created.Pod.Tolerations
		}
	}
	// The taint manager can act on a write before its response is logged.
	at := j.moveAt(f.Completed)
	for at+1 < len(j.moves) && j.moves[at+1].attributed() && j.moves[at+1].Fact.Received.Before(f.Completed) {
		at++
	}
	e.Fact = f
	for _, id := range noExecute {
		s, had := j.lastStay(id, at)
		if !had || toleratesForEver(tolerations, s.taint) {
			continue
		}
		on := s.off == nil || s.off.Time.After(f.Received)
		recent := (on || f.Received.Sub(s.off.Time) <= evictionLag) && !j.boundAfter(f, s.off)
		switch {
		case recent && j.putBack(s):
			e.stay, e.putBack = s, true
		case on, recent && j.accountsFor(s):
			return e, false
		case !e.putBack && (e.on == nil || s.off.index > e.off.index):
			e.stay = s
		}
	}
	return e, e.putBack || e.on != nil && j.listKnownAt(at, f)
}

// lastStay returns the stay of a taint that began last, up to a position in moves.
func (t *historyIndex) lastStay(id timeline.TaintID, upTo int) (stay, bool) {
	for m := t.setter(id, upTo+1); m != nil; m = t.setter(id, m.index) {
		if c, _ := m.change(id); c.Op == timeline.Added {
			off := t.nextEdit(id, m.index)
			for off != nil && off.After.Has(id) {
				off = t.nextEdit(id, off.index)
			}
			return stay{c.Taint, m, off}, true
		}
	}
	return stay{}, false
}

// boundAfter reports whether the pod came to the node only after a move.
func (j *judge) boundAfter(end *timeline.Fact, m *move) bool {
	return m != nil && slices.ContainsFunc(j.podsBetween(m.Fact.Received, end.Completed), func(f *timeline.Fact) bool {
		return f.Kind == timeline.KindBinding && podKeyOf(f.Pod) == podKeyOf(end.Pod)
	})
}

func toleratesForEver(tolerations []corev1.Toleration, t timeline.Taint) bool {
	matching := filter(tolerations, func(one corev1.Toleration) bool { return tolerates([]corev1.Toleration{one}, t) })
	return len(matching) > 0 && all(matching, func(one corev1.Toleration) bool { return one.TolerationSeconds == nil })
}

// accountsFor reports whether a stay is reason enough for a deletion that comes just after it.
func (j *judge) accountsFor(s stay) bool {
	outage := j.classOf(s.taint.Key) == classCondition || j.config.catalogue.find(s.taint.Key).untilReady()
	return outage || !s.on.attributed() || s.on.writer.IsPerson() || s.off.writer.IsPerson() || s.on.writer == s.off.writer ||
		j.losses[removal{s.on.index, s.taint.ID()}] != nil
}

func (j *judge) putBack(s stay) bool {
	id := s.taint.ID()
	if s.on.Kind != timeline.StepWritten || !s.off.attributed() || s.off.Time.Sub(s.on.Time) > evictionLag || j.classOf(id.Key) != classBootstrap {
		return false
	}
	entry, finished := j.config.catalogue.find(id.Key), j.setter(id, s.on.index)
	removes := func(w timeline.Writer) bool {
		return entry.removedBy(w) || finished.attributed() && finished.writer == w
	}
	created := j.createdAt()
	if created.IsZero() {
		created = j.Steps[0].Time
	}
	return s.on.Time.Sub(created) > j.limits.NewNode && !s.on.writer.IsPerson() && !removes(s.on.writer) && removes(s.off.writer) &&
		j.losses[removal{s.on.index, id}] == nil && j.losses[removal{s.off.index, id}] == nil
}

// listKnownAt reports whether the list at a position is known to have lasted until a deletion.
func (j *judge) listKnownAt(at int, f *timeline.Fact) bool {
	if at+1 < len(j.moves) && !j.moves[at+1].attributed() {
		return false
	}
	step := j.stepAt(f.Completed)
	return step != nil && step.Kind != timeline.StepHole && (!step.Unsure || step.Fact.State != nil) &&
		!j.GapBetween(j.moves[at].Fact.Received, f.Completed) && !j.context().known.leaky()
}

func (j *judge) reportEviction(episode []eviction) {
	first := episode[0]
	if at := slices.IndexFunc(episode, func(e eviction) bool { return e.putBack }); at > 0 {
		first = episode[at]
	}
	id := first.taint.ID()
	// A stay that is long over can be named by several episodes.
	pod := podName(first.Pod)
	if first.putBack {
		pod = ""
	}
	f := j.report(TaintEviction, first.taint, first.on.Fact, pod)
	f.Time, f.Harm = episode[0].Completed, &Harm{}
	f.citeMove(first.on)
	f.citeMove(first.off)
	for _, e := range episode {
		f.Harm.Evicted = j.noteHarm(f, f.Harm.Evicted, e.Fact, "evicted ")
	}
	j.endEpisode(f, episode[len(episode)-1].Completed)
	if !first.putBack {
		f.Summary = fmt.Sprintf("%s evicted %s after %s had left the node.", phrase.Capital(podsWere(f.Harm.Evicted)), between(first.off.Time, first.Received), id)
		f.Why = "The node had no NoExecute taint that the pod did not tolerate, so the taint manager acted on an old view of the node."
		f.Fix = "Use the NoSchedule effect for this taint, or give pods a toleration for it with some tolerationSeconds."
		f.doubt("The log does not say which taint it acted on. This is the last one that would have evicted the pod.")
		return
	}
	f.Culprit, f.Victim, f.Remover = first.on.party(), first.off.party(), first.off.who()
	f.citeMove(j.setter(id, first.on.index))
	f.Summary = fmt.Sprintf("%s put the startup taint %s back on a running node, and %s evicted.", first.on.who(), id, podsWere(f.Harm.Evicted))
	f.Why = fmt.Sprintf("%s removed it again after %s, so the node was healthy. NoExecute evicts at once.", first.off.who(), between(first.on.Time, first.off.Time))
	f.Fix = "Make " + first.on.who() + " add startup taints only when it creates a node, or use the NoSchedule effect for this one."
	if j.doubtBetween(first.on, first.off) || j.context().known.leaky() {
		f.doubt(missingWrites)
	}
}
