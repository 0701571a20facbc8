package detect

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// BootstrapDeadlock is an overdue bootstrap taint, the gate, whose remover does not
// tolerate a taint on the node, the blocker. A DaemonSet that does not tolerate
// a taint makes no pod and no event, so the rule reasons from specs. There is one
// finding for each blocker, and it replaces the orphan findings of both taints.
const BootstrapDeadlock Kind = "bootstrap-deadlock"

var bootstrapDeadlockRule = Rule{
	Kind: BootstrapDeadlock, Title: "Bootstrap deadlock",
	Help:      "The program that should remove a startup taint cannot run, because it does not tolerate a taint.",
	StaysOpen: true, Needs: []Need{NeedsNodeBodies, NeedsWorkloadBodies}, BuildsOn: []Kind{OrphanedTaint},
	find: findDeadlocks,
}

func findDeadlocks(j *judge) {
	reported := map[removal]*Finding{}
	for _, id := range j.ids {
		entry := j.config.catalogue.find(id.Key)
		if entry == nil || entry.Class != classBootstrap {
			continue
		}
		for _, gate := range j.stays(id) {
			due := gate.on.Time.Add(j.limits.Overdue)
			if !j.lasts(gate, due) || j.mayHaveGone(gate, due) {
				continue
			}
			// A remover that has tried, or has finished, did run.
			if orphaned := j.orphans[removal{gate.on.index, id}]; orphaned != nil && orphaned.Reason != ReasonOverdue {
				continue
			}
			at, stuck := j.firstBlockage(entry, gate, due)
			for _, blocker := range stuck.blockers {
				held := j.stayAt(blocker.ID(), at)
				key := removal{held.on.index, blocker.ID()}
				if reported[key] == nil {
					reported[key] = j.reportDeadlock(gate, held, stuck, at)
				}
				j.supersede(reported[key], gate, held)
			}
		}
	}
}

// blockage is a workload that cannot run, and the taints on this node that stop it.
type blockage struct {
	program  program
	spec     *timeline.Fact
	blockers timeline.Taints
}

// firstBlockage looks when the gate becomes overdue, and again at the end of its stay, by which time a workload may have appeared.
func (j *judge) firstBlockage(e *entry, gate stay, due time.Time) (time.Time, blockage) {
	last := j.now
	if end, ended := j.endOfStay(gate); ended && end.Before(last) {
		last = end.Add(-time.Microsecond)
	}
	for _, at := range []time.Time{due, last} {
		for _, alternatives := range [][]program{e.Removers, e.Needs} {
			if b := j.blocked(alternatives, at); len(b.blockers) > 0 && !at.Before(due) {
				return at, b
			}
		}
	}
	return due, blockage{}
}

// removerKnown reports whether a deadlock can be ruled in or out: the catalogue names no workload for the key, or the log holds one.
func (j *judge) removerKnown(key string) bool {
	e := j.config.catalogue.find(key)
	return e == nil || all(e.Removers, func(p program) bool { return len(p.Workloads) == 0 }) ||
		slices.ContainsFunc(e.Removers, func(p program) bool { return len(j.workloadsOf(p, j.now)) > 0 })
}

// blocked returns a blockage only if no known workload of any alternative can run.
func (j *judge) blocked(alternatives []program, at time.Time) blockage {
	var first blockage
	for _, p := range alternatives {
		for _, spec := range j.workloadsOf(p, at) {
			blockers, relevant := j.blockersOf(p, spec.Workload, at)
			if relevant && len(blockers) == 0 {
				return blockage{}
			}
			if relevant && first.spec == nil {
				first = blockage{p, spec, blockers}
			}
		}
	}
	return first
}

// blockersOf is not relevant for a per-node workload that is not meant for this node.
func (j *judge) blockersOf(p program, w *timeline.Workload, at time.Time) (blockers timeline.Taints, relevant bool) {
	step := j.stepAt(at)
	if w.Unknown || step == nil {
		return nil, true
	}
	place := newPlacement(w)
	selected := place.selects(j.Node, labelsOf(step))
	if p.Scope != scopeCluster {
		bound := slices.ContainsFunc(j.cluster.boundSpans(place, j.Pods), func(s span) bool { return s.has(at) })
		return place.blockers(step.After, bound), selected
	}
	reach := j.cluster.reachOf(place)
	if w.Running || reach.openAt(at) {
		return nil, true
	}
	return filter(place.blockers(step.After, false), func(t timeline.Taint) bool { return selected || reach.blockers[t.ID()] }), true
}

func labelsOf(s *timeline.Step) map[string]string {
	if s.Details == nil {
		return nil
	}
	return s.Details.Labels
}

// stayAt returns the stay of a taint that is on the node at a time.
func (j *judge) stayAt(id timeline.TaintID, at time.Time) stay {
	stays := j.stays(id)
	for _, s := range slices.Backward(stays) {
		if !s.on.Time.After(at) {
			return s
		}
	}
	return stays[0]
}

func (j *judge) reportDeadlock(gate, held stay, b blockage, at time.Time) *Finding {
	blocker, w := held.taint, b.spec.Workload
	f := j.report(BootstrapDeadlock, blocker, held.on.Fact, "")
	f.Severity, f.Workload, f.Remover = Critical, workloadName(w), b.program.Name
	f.Time = gate.on.Time
	if held.on.Time.After(f.Time) {
		f.Time = held.on.Time
	}
	f.Deadlock = &Deadlock{Gate: gate.taint, Toleration: tolerationFor(blocker)}
	f.Deadlock.AlsoBlocked, f.Deadlock.AlsoBlockedCount = j.keptOff(blocker, w)
	f.Deadlock.Chain, f.Deadlock.Cycle = j.chain(gate.taint, blocker, b, at)
	f.Summary = fmt.Sprintf("%s %s does not tolerate %s, so it cannot run, and %s is never removed.", w.Kind, f.Workload, blocker.ID(), gate.taint.ID())
	f.Why = "It cannot run on this node."
	if b.program.Scope == scopeCluster {
		f.Why = "Every node that it selects has a taint that it does not tolerate."
	}
	if w.Kind == "DaemonSet" {
		f.Why += " A DaemonSet then creates no pod and no event."
	}
	f.Fix = fmt.Sprintf("Add a toleration for %s to the pod template of %s %s.", blocker.ID(), w.Kind, f.Workload)
	f.citeFact(b.spec, "spec of "+f.Workload)
	f.citeMove(gate.on)
	f.citeMove(held.on)

	freed := gate.off
	if freed == nil || held.off != nil && held.off.index < freed.index {
		freed = held.off
	}
	f.citeMove(freed)
	j.resolve(f, freed)
	if f.ResolvedAt == nil && !j.Deleting.IsZero() {
		f.resolveAt(j.Deleting)
	}
	if fixed := j.repairedSpec(b.spec, blocker); fixed != nil && (f.ResolvedAt == nil || fixed.Completed.Before(*f.ResolvedAt)) {
		f.resolveAt(fixed.Completed)
	}
	if j.unseenBetween(f.Time, at) || j.GapBetween(b.spec.Completed, at) {
		f.doubt("Events are missing here, so the node or the workload may have changed unseen.")
	}
	return f
}

// repairedSpec returns the first later version of the workload that tolerates the taint or is gone, or nil.
func (j *judge) repairedSpec(spec *timeline.Fact, blocker timeline.Taint) *timeline.Fact {
	versions := j.context().workloads[spec.Workload.Kind+"/"+workloadName(spec.Workload)]
	for _, f := range versions[slices.Index(versions, spec)+1:] {
		if f.Workload.Deleted || tolerates(f.Workload.Tolerations, blocker) {
			return f
		}
	}
	return nil
}

// supersede replaces the orphans of the stays, unless the taint has outlived the deadlock.
func (j *judge) supersede(f *Finding, stays ...stay) {
	for _, s := range stays {
		key := removal{s.on.index, s.taint.ID()}
		orphaned := j.orphans[key]
		if orphaned == nil || f.ResolvedAt != nil && j.lasts(s, f.ResolvedAt.Add(j.limits.Overdue)) {
			continue
		}
		j.replace(orphaned.ID, f)
		delete(j.orphans, key)
	}
}

// chain leads from the blocker to the gate and, if the blocker in turn waits for the gate, back to the blocker.
func (j *judge) chain(gate, blocker timeline.Taint, b blockage, at time.Time) (links []Link, cycle bool) {
	links = []Link{
		{blocker.ID().String(), "is not tolerated by"},
		{workloadName(b.spec.Workload), "which therefore cannot run, so nothing removes"},
	}
	if blocker.ID() == gate.ID() {
		return links, true
	}
	e := j.config.catalogue.find(blocker.Key)
	if e != nil && e.WaitsFor != "" && matches(e.WaitsFor, gate.Key) {
		return append(links,
			Link{gate.ID().String(), "and until then " + cmp.Or(e.WaitReason, "the node is not ready") + ", which holds up"},
			Link{cmp.Or(e.removerName(), "its remover"), "which therefore never removes"}), true
	}
	if e != nil {
		for _, alternatives := range [][]program{e.Removers, e.Needs} {
			if other := j.blocked(alternatives, at); other.blockers.Has(gate.ID()) {
				return append(links,
					Link{gate.ID().String(), "which is not tolerated by"},
					Link{workloadName(other.spec.Workload), other.program.Name + ", which therefore cannot run, so nothing removes"}), true
			}
		}
	}
	return append(links, Link{gate.ID().String(), "which has been on for over " + phrase.Duration(j.limits.Overdue)}), false
}
