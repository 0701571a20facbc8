package detect

import (
	"cmp"
	"slices"
	"strings"

	"taintobserver/timeline"
)

func (j *judge) writerStats() []WriterStats {
	stats := make([]WriterStats, 0, 4)
	positions := map[timeline.Writer]int{}
	of := func(w timeline.Writer) *WriterStats {
		at, ok := positions[w]
		if !ok {
			at, positions[w] = len(stats), len(stats)
			stats = append(stats, WriterStats{Cluster: j.cluster.name, Writer: w.Name(), User: w.User, Program: w.Program})
		}
		return &stats[at]
	}
	for i := range j.Steps {
		s := &j.Steps[i]
		switch {
		case s.Kind == timeline.StepHole && s.Fact.LacksBody():
			of(s.Writer()).Unreadable++
		case s.Kind == timeline.StepHole, s.Mechanism == "", s.Mechanism == timeline.ByUnknown && !s.Changed():
		default:
			w := of(s.Writer())
			w.Writes++
			w.Mechanisms = insertSorted(w.Mechanisms, s.Mechanism)
			w.Unguarded += rank(s.Guard == timeline.GuardNone, true)
			w.GuardUnknown += rank(s.Guard == timeline.GuardUnknown, true)
		}
	}
	noteKeys := func(j *judge) {
		for i := range j.moves {
			m := &j.moves[i]
			changes := m.changes
			if m.Kind == timeline.StepCreated && m.Fact.Write.Request != nil && j.historyIndex != j.cordons {
				changes = timeline.Diff(nil, m.Fact.Write.Request.Taints)
			}
			for _, c := range changes {
				if m.attributed() && j.losses[removal{i, c.Taint.ID()}] == nil && !stripsTime(c) {
					w := of(m.writer)
					w.Keys = insertSorted(w.Keys, c.Taint.Key)
				}
			}
		}
	}
	noteKeys(j)
	j.onCordons(noteKeys)
	for _, f := range j.Rejected {
		why, mechanism := refusalOf(f.Write), f.Write.Mechanism()
		if (why == conflicted || why == failedTest) && mechanism != "" && mechanism != timeline.ByCreate {
			of(f.Actor.Writer()).Conflicts++
		}
	}
	for _, f := range j.findings {
		if f.Kind == LostUpdate {
			of(f.Culprit.writer()).Caused++
			if f.Victim != nil {
				of(f.Victim.writer()).Suffered++
			}
		}
	}
	return stats
}

func insertSorted[T cmp.Ordered](list []T, item T) []T {
	if at, found := slices.BinarySearch(list, item); !found {
		return slices.Insert(list, at, item)
	}
	return list
}

// MergeWriters sums the records of each writer in each cluster, and puts the riskiest
// first: by losses caused, then by unguarded writes. A person's kubectl ranks below controllers that are as careless.
func MergeWriters(stats []WriterStats) []WriterStats {
	type key struct{ cluster, user, program string }
	merged := []WriterStats{}
	positions := map[key]int{}
	for _, s := range stats {
		at, ok := positions[key{s.Cluster, s.User, s.Program}]
		if !ok {
			at, positions[key{s.Cluster, s.User, s.Program}] = len(merged), len(merged)
			merged = append(merged, WriterStats{Cluster: s.Cluster, Writer: s.Writer, User: s.User, Program: s.Program,
				Keys: []string{}, Mechanisms: []timeline.Mechanism{}})
		}
		sum := &merged[at]
		for _, k := range s.Keys {
			sum.Keys = insertSorted(sum.Keys, k)
		}
		for _, m := range s.Mechanisms {
			sum.Mechanisms = insertSorted(sum.Mechanisms, m)
		}
		sum.Writes += s.Writes
		sum.Unguarded += s.Unguarded
		sum.GuardUnknown += s.GuardUnknown
		sum.Unreadable += s.Unreadable
		sum.Conflicts += s.Conflicts
		sum.Caused += s.Caused
		sum.Suffered += s.Suffered
	}
	careless := func(s WriterStats) int {
		return rank(s.Unguarded > 0 && !timeline.Writer{Program: s.Program}.IsKubectl(), true)
	}
	slices.SortFunc(merged, func(a, b WriterStats) int {
		return cmp.Or(cmp.Compare(b.Caused, a.Caused), cmp.Compare(careless(b), careless(a)), cmp.Compare(b.Unguarded, a.Unguarded),
			cmp.Compare(b.Writes, a.Writes), cmp.Compare(b.Unreadable, a.Unreadable),
			strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.User, b.User), strings.Compare(a.Program, b.Program))
	})
	return merged
}
