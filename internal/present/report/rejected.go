package report

import (
	"sort"

	"taintobserver/timeline"
)

// versionedLists holds a life's steps that have a resourceVersion, in order.
type versionedLists []versionedList

type versionedList struct {
	step *timeline.Step
	// held is false if the list changed before the next step with a version.
	held bool
}

func listsByVersion(h *timeline.History) versionedLists {
	var lists versionedLists
	for i := range h.Steps {
		s := &h.Steps[i]
		unplaced := s.Kind == timeline.StepUnattributed || s.Kind == timeline.StepHole || s.ResourceVersion == 0 && s.Changed()
		if n := len(lists) - 1; n >= 0 && unplaced {
			lists[n].held = false
		}
		if s.ResourceVersion != 0 && s.Known {
			lists = append(lists, versionedList{s, true})
		}
	}
	return lists
}

// at returns the list that the node had at a version, if the log shows it.
func (lists versionedLists) at(version uint64) (timeline.Taints, bool) {
	i := sort.Search(len(lists), func(i int) bool { return lists[i].step.ResourceVersion > version }) - 1
	if i < 0 || !lists[i].held && lists[i].step.ResourceVersion != version {
		return nil, false
	}
	return lists[i].step.After, true
}

// attempt compares a rejected write with the list that its writer had. Against the node's own list, a
// stale one would seem to remove the taints of others.
func (lists versionedLists) attempt(w *timeline.Write) (changes []timeline.Change, whole *timeline.Taints) {
	had, known := w.Request.Tested()
	if !known && w.Request.ResourceVersion != 0 {
		had, known = lists.at(w.Request.ResourceVersion)
	}
	sent, ok := w.Request.Apply(had)
	if ok && (w.Mechanism().SendsWholeList() || w.Verb == timeline.VerbCreate) {
		whole = new(append(timeline.Taints{}, sent...))
	}
	if ok && (known || w.Verb == timeline.VerbCreate || w.Mechanism() == timeline.ByAppend) {
		changes = timeline.Diff(had, sent)
	}
	return changes, whole
}
