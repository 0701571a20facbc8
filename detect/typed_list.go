package detect

import (
	"slices"

	"taintobserver/timeline"
)

// typedListLosses covers lists that somebody typed, so that no read or older list explains them:
// a manifest without a spec, and kubectl's patch, apply and replace. It says whether the write was one.
func (j *judge) typedListLosses(m *move) (found []loss, told bool) {
	r := m.Fact.Write.Request
	if r == nil {
		return nil, false
	}
	removed := filter(m.changes, func(c timeline.Change) bool { return c.Op == timeline.Removed })
	if r.NoSpec {
		return losses(removed, loss{cause: ApplyWithoutSpec, doubt: "Leaving a field out is also how an apply removes it on purpose."}), true
	}
	if !slices.Contains(literalManagers, r.FieldManager) || !m.Mechanism.SendsWholeList() || r.Form == timeline.FormApply {
		return nil, false
	}
	onlyRemoves := !r.SetsOthers && r.Unschedulable == nil && all(m.changes, func(c timeline.Change) bool { return c.Op == timeline.Removed || stripsTime(c) })
	if _, tested := r.Tested(); tested || r.FieldManager == kubectlPatch && onlyRemoves {
		return nil, true
	}
	return losses(filter(removed, func(c timeline.Change) bool {
		setter := j.setter(c.Taint.ID(), m.index)
		if !setter.attributed() && setter != nil && setter.Fact.State != nil && setter.Fact.State.TaintManager == r.FieldManager {
			return false
		}
		return j.setByOther(m, c.Taint.ID()) && !j.owns(m.writer, c.Taint.Key)
	}), loss{cause: LiteralList, doubt: "Whoever typed the list may have meant to leave this taint out."}), true
}

const kubectlPatch = "kubectl-patch"

// literalManagers are the field managers of the kubectl commands that send a list as it was typed.
var literalManagers = []string{kubectlPatch, "kubectl-client-side-apply", "kubectl-replace"}
