package packed

import "taintobserver/timeline"

// A table forgets its keys at this size, and may then store a value twice.
const maxKeys = 1 << 13

// table numbers values from 1.
type table[K comparable, V any] struct {
	values []V
	places map[K]uint32
}

func (t *table[K, V]) place(key K, value V) uint32 {
	if place, ok := t.places[key]; ok {
		return place
	}
	return t.add(key, value)
}

func (t *table[K, V]) add(key K, value V) uint32 {
	if t.places == nil {
		t.places = map[K]uint32{}
	} else if len(t.places) == maxKeys {
		clear(t.places)
	}
	t.values = append(t.values, value)
	t.places[key] = uint32(len(t.values))
	return uint32(len(t.values))
}

func (t *table[K, V]) at(place uint32) (value V) {
	if place > 0 {
		value = t.values[place-1]
	}
	return value
}

// list identifies a slice by its place in memory. The decoder gives equal lists one place.
type list[T any] struct {
	first  *T
	length int
}

func listOf[T any](items []T) list[T] {
	if len(items) == 0 {
		return list[T]{}
	}
	return list[T]{&items[0], len(items)}
}

// writeKey is all of a Write but the value of its resourceVersion.
type writeKey struct {
	duplicates, taints                             list[timeline.Taint]
	webhooks                                       list[timeline.WebhookPatch]
	ops                                            list[timeline.PatchOp]
	sets                                           *timeline.NodeEdit
	unschedulable                                  *bool
	csiDrivers                                     list[string]
	setsOthers, noSpec, deletesUnschedulable       bool
	code                                           int
	status, hasRequest, guarded, setsTaints, force bool
	verb                                           timeline.Verb
	form                                           timeline.Form
	message, deletedUID, fieldManager              string
}

func keyOf(w *timeline.Write) writeKey {
	key := writeKey{
		verb: w.Verb, status: w.Status, code: w.Code, message: w.Message, deletedUID: w.DeletedUID,
		duplicates: listOf(w.Duplicates), webhooks: listOf(w.Webhooks),
	}
	if r := w.Request; r != nil {
		key.hasRequest, key.form, key.guarded, key.setsTaints = true, r.Form, r.ResourceVersion != 0, r.SetsTaints
		key.taints, key.ops, key.fieldManager, key.force, key.sets = listOf(r.Taints), listOf(r.Ops), r.FieldManager, r.Force, r.Sets
		key.unschedulable, key.csiDrivers, key.setsOthers, key.noSpec = r.Unschedulable, listOf(r.CSIDrivers), r.SetsOthers, r.NoSpec
		key.deletesUnschedulable = r.DeletesUnschedulable
	}
	return key
}
