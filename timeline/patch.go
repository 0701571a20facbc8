package timeline

import (
	"slices"
	"time"
)

// Apply returns the list that the request makes of the given one. JSON-patch
// tests are not evaluated. It is false if the result cannot be worked out.
func (r *Request) Apply(list Taints) (Taints, bool) {
	if r.SetsTaints {
		return r.Taints, true
	}
	return applyOps(list, r.Ops)
}

func applyOps(list Taints, ops []PatchOp) (Taints, bool) {
	for _, op := range ops {
		var ok bool
		if list, ok = op.apply(list); !ok {
			return nil, false
		}
	}
	return list, true
}

// apply never changes list in place, since facts share lists.
func (op PatchOp) apply(list Taints) (Taints, bool) {
	switch {
	case op.Op == "test":
		return list, true
	case op.Op != "add" && op.Op != "remove" && op.Op != "replace":
		return nil, false
	case op.Index == WholeList && op.Op == "remove":
		return nil, true
	case op.Index == WholeList:
		return op.Taints, true
	}
	at := op.Index
	if at == EndOfList {
		at = len(list)
	}
	inserts := op.Op == "add" && op.Field == ""
	switch {
	case at < 0 || at > len(list) || at == len(list) && !inserts:
		return nil, false
	case op.Field != "":
		return op.setField(slices.Clone(list), at)
	case op.Op == "remove":
		return slices.Concat(list[:at], list[at+1:]), true
	case len(op.Taints) != 1:
		return nil, false
	case inserts:
		return slices.Concat(list[:at], op.Taints, list[at:]), true
	}
	return slices.Concat(list[:at], op.Taints, list[at+1:]), true
}

func (op PatchOp) setField(list Taints, at int) (Taints, bool) {
	value := op.Value
	if op.Op == "remove" {
		value = ""
	}
	switch t := &list[at]; op.Field {
	case "key":
		t.Key = value
	case "value":
		t.Value = value
	case "effect":
		t.Effect = value
	case "timeAdded":
		added, err := time.Parse(time.RFC3339, value)
		// An offset can push the year past what JSON can hold.
		if year := added.UTC().Year(); err != nil && value != "" || year < 0 || year > 9999 {
			return nil, false
		}
		t.TimeAdded = added.UTC().Truncate(time.Second)
	default:
		return nil, false
	}
	return list, true
}

// Tested returns the whole list that a JSON patch required the node to have before it.
func (r *Request) Tested() (Taints, bool) {
	for _, op := range r.Ops {
		if op.Op != "test" {
			break
		}
		if op.Index == WholeList {
			return op.Taints, true
		}
	}
	return nil, false
}

// Mechanism returns how the write sets taints, or "" if it leaves them alone.
func (w *Write) Mechanism() Mechanism {
	r := w.Request
	switch {
	case w.Status || w.Verb == VerbDelete:
		return ""
	case w.Verb == VerbCreate:
		return ByCreate
	case r == nil:
		return ByUnknown
	case r.Form == FormJSONPatch:
		return patchMechanism(r.Ops)
	case !r.SetsTaints:
		return ""
	case r.Form == FormObject:
		return ByPut
	case r.Form == FormApply:
		return applyMechanism(r)
	}
	return ByMergePatch
}

func applyMechanism(r *Request) Mechanism {
	if r.Force {
		return ByForcedApply
	}
	return ByApply
}

func patchMechanism(ops []PatchOp) Mechanism {
	var found Mechanism
	for _, op := range ops {
		switch {
		case op.Op == "test":
		case op.Index == WholeList && op.Op != OpOpaque:
			return ByListPatch
		case op.Op != "add" || op.Field != "":
			found = ByIndex
		case found == "":
			found = ByAppend
		}
	}
	return found
}

// Guard returns what protected the write's change of taints, or "" if it leaves them alone.
func (w *Write) Guard() Guard {
	mechanism := w.Mechanism()
	switch {
	case mechanism == "":
		return ""
	case mechanism == ByCreate:
		return GuardNeedless
	case mechanism == ByUnknown:
		return GuardUnknown
	case w.Request.ResourceVersion != 0:
		return GuardVersion
	}
	if _, tested := w.Request.Tested(); tested || mechanism == ByIndex && testsEachIndex(w.Request.Ops) {
		return GuardTest
	}
	if mechanism == ByAppend || mechanism == ByApply {
		return GuardNeedless
	}
	return GuardNone
}

// testsEachIndex reports whether every taint that is changed by position was first tested at that position.
func testsEachIndex(ops []PatchOp) bool {
	for i, op := range ops {
		if op.Op == "test" || op.Op == "add" && op.Field == "" {
			continue
		}
		tested := slices.ContainsFunc(ops[:i], func(earlier PatchOp) bool {
			return earlier.Op == "test" && earlier.Index == op.Index && earlier.Field != "effect"
		})
		if !tested {
			return false
		}
	}
	return true
}

// SendsWholeList reports whether the mechanism overwrites the list whatever it held.
func (m Mechanism) SendsWholeList() bool {
	return m == ByPut || m == ByMergePatch || m == ByListPatch || m == ByApply || m == ByForcedApply
}
