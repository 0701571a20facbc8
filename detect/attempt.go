package detect

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"taintobserver/timeline"
)

// refusal is why the apiserver turned a write down.
type refusal int

const (
	otherRefusal refusal = iota
	duplicated
	denied
	invalid
	serverError
	conflicted
	failedTest
	throttled
	prevented
)

// GuardPolicyPrefix begins the name of each admission policy that confines a writer to its own keys.
const GuardPolicyPrefix = "taint-observer-guard-"

func refusalOf(w *timeline.Write) refusal {
	switch code := w.Code; {
	case len(w.Duplicates) > 0:
		return duplicated
	case strings.Contains(w.Message, "ValidatingAdmissionPolicy '"+GuardPolicyPrefix):
		return prevented
	case code == http.StatusForbidden, code == http.StatusUnauthorized, strings.Contains(w.Message, "denied the request"), strings.Contains(w.Message, "denied request"):
		return denied
	case code == http.StatusConflict:
		return conflicted
	case code == http.StatusTooManyRequests:
		return throttled
	case code >= http.StatusInternalServerError:
		return serverError
	case code != http.StatusUnprocessableEntity && code != http.StatusBadRequest:
		return otherRefusal
	case !strings.Contains(w.Message, " is invalid") && (w.Request == nil || w.Request.Form == timeline.FormJSONPatch):
		return failedTest
	}
	return invalid
}

// routine reports whether a writer is expected to try again and succeed.
func (r refusal) routine() bool { return r == conflicted || r == failedTest || r == throttled }

func (r refusal) fix() string {
	switch r {
	case denied:
		return "Let the writer through: grant it the verb on nodes, or exempt it from the policy or webhook that the refusal names."
	case prevented:
		return "Fix the writer, and keep the policy: make it build the list from the current Node, send metadata.resourceVersion, and retry on conflict."
	case invalid:
		return "Correct the taint that the writer builds, as the refusal says."
	case serverError:
		return "Repair the webhook or apiserver fault that the refusal names."
	case throttled:
		return "Make the writer retry after a 429."
	}
	return "Make the writer read the node again and rebuild its edit after a conflict or a failed test."
}

// intent returns the edit that a rejected write meant, leaving out what its list only carried along.
func (j *judge) intent(f *timeline.Fact) []timeline.Change {
	r, mechanism := f.Write.Request, f.Write.Mechanism()
	if r == nil || mechanism == "" || mechanism == timeline.ByCreate {
		return nil
	}
	if tested, ok := r.Tested(); ok {
		if sent, ok := r.Apply(tested); ok {
			return timeline.Diff(tested, sent)
		}
		return nil
	}
	if mechanism == timeline.ByAppend {
		var added []timeline.Change
		for _, op := range r.Ops {
			if op.Op == "add" && len(op.Taints) == 1 {
				added = append(added, timeline.Change{Op: timeline.Added, Taint: op.Taints[0]})
			}
		}
		return added
	}
	latest := j.moveAt(f.Completed)
	for latest+1 < len(j.moves) && j.moves[latest+1].Fact.Received.Before(f.Completed) && r.ResourceVersion != 0 {
		latest++
	}
	if latest < 0 {
		return nil
	}
	if mechanism == timeline.ByIndex {
		return intentByIndex(r, j.moves[latest].After, refusalOf(f.Write))
	}
	sent, ok := r.Apply(nil)
	if !ok {
		return nil
	}
	lo, hi := max(0, latest-searchDepth, j.moveAt(f.Received.Add(-j.limits.EpisodeQuiet))), latest
	if r.ResourceVersion != 0 {
		lo, hi = j.atVersion(r.ResourceVersion, latest)
	} else if read, unused := j.lastRead(f); unused {
		lo, hi = j.seenBy(read, latest)
	}
	// A patch holds the list only if it edits it. A PUT or an apply holds it anyway.
	edits := mechanism == timeline.ByMergePatch || mechanism == timeline.ByListPatch
	base := j.closest(lo, hi, sent, func(_ *move, edit []timeline.Change) bool { return len(edit) > 0 || !edits })
	if base == nil {
		return nil
	}
	return editFrom(base.After, sent)
}

// intentByIndex trusts a position only where the patch names the key there, or was not refused over its position.
func intentByIndex(r *timeline.Request, current timeline.Taints, why refusal) []timeline.Change {
	for i, test := range r.Ops {
		removes := slices.ContainsFunc(r.Ops[i:], func(op timeline.PatchOp) bool { return op.Op == "remove" && op.Index == test.Index && op.Field == "" })
		if test.Op != "test" || !removes {
			continue
		}
		for _, t := range current {
			if test.Field == "key" && test.Value == t.Key || test.Field == "" && test.Taints.Has(t.ID()) {
				return []timeline.Change{{Op: timeline.Removed, Taint: t}}
			}
		}
	}
	if sent, ok := r.Apply(current); ok && !why.routine() {
		return timeline.Diff(current, sent)
	}
	return nil
}

// attempts groups rejected writes by writer and taint, in order of first appearance.
type attempts struct {
	order  []attemptKey
	groups map[attemptKey][]attempt
}

type attemptKey struct {
	writer timeline.Writer
	id     timeline.TaintID
}

type attempt struct {
	*timeline.Fact
	taint timeline.Taint
}

func (a attempt) time() time.Time { return a.Completed }

func (a *attempts) add(f *timeline.Fact, taint timeline.Taint) {
	key := attemptKey{f.Actor.Writer(), taint.ID()}
	if a.groups == nil {
		a.groups = map[attemptKey][]attempt{}
	}
	group := a.groups[key]
	if group == nil {
		a.order = append(a.order, key)
	}
	if len(group) == 0 || group[len(group)-1].Fact != f {
		a.groups[key] = append(group, attempt{f, taint})
	}
}

// eachEpisode visits each writer's run of attempts at one taint.
func (j *judge) eachEpisode(a attempts, visit func(first attempt, rejected []*timeline.Fact)) {
	for _, key := range a.order {
		for _, episode := range episodes(a.groups[key], attempt.time, j.limits.EpisodeQuiet) {
			rejected := make([]*timeline.Fact, len(episode))
			for i := range episode {
				rejected[i] = episode[i].Fact
			}
			visit(episode[0], rejected)
		}
	}
}
