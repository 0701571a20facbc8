package jsonindex

import (
	"iter"
	"strconv"
	"unsafe"
)

// Kind is the first byte of a value. Numbers have several, and no name.
type Kind byte

// The kinds that readers ask for.
const (
	Missing Kind = 0
	Object  Kind = '{'
	Array   Kind = '['
	String  Kind = '"'
	Null    Kind = 'n'
	True    Kind = 't'
	False   Kind = 'f'
)

// Value is a place in an Index. The zero Value is Missing, and all its methods but Key work.
// Its bytes and strings are views, good until the next Parse or until the text changes.
type Value struct {
	x *Index
	e *entry
}

// Kind returns what sort of value v is.
func (v Value) Kind() Kind {
	if v.e == nil {
		return Missing
	}
	return v.e.kind
}

// Exists reports whether v is there, be it as null.
func (v Value) Exists() bool { return v.e != nil }

// Offset returns where v begins in the parsed text.
func (v Value) Offset() int {
	if v.e == nil {
		return 0
	}
	return int(v.e.start)
}

// Raw returns v as JSON text.
func (v Value) Raw() []byte {
	if v.e == nil {
		return nil
	}
	return v.x.data[v.e.start:v.e.end:v.e.end]
}

// Bytes returns the content of a string, and nil for any other value.
func (v Value) Bytes() []byte {
	if v.Kind() != String {
		return nil
	}
	text := v.Text()
	return unsafe.Slice(unsafe.StringData(text), len(text))
}

// Text is Bytes as a string.
func (v Value) Text() string {
	if v.Kind() != String {
		return ""
	}
	return v.x.text(v.e.start+1, v.e.end-1, v.e.flags&roughValue)
}

// text returns the content of a string that lies between two checked offsets.
func (x *Index) text(start, end uint32, rough uint8) string {
	if rough != 0 {
		return view(x.unquote(x.data[start:end]))
	}
	return unsafe.String((*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(x.data)), start)), end-start)
}

// Int returns a whole number that fits in 32 bits.
func (v Value) Int() (int, bool) {
	n, err := strconv.ParseInt(view(v.Raw()), 10, 32)
	return int(n), err == nil
}

// Empty reports whether v has no members and no elements.
func (v Value) Empty() bool {
	return v.e == nil || v.e.kind != Object && v.e.kind != Array || v.e.flags&unentered == 0 && v.e.first == v.e.limit
}

// Key returns the name of a member of an object.
func (v Value) Key() string { return v.x.text(v.e.key, v.e.keyEnd, v.e.flags&roughKey) }

// Members yields an object's members, and nothing for any other value.
func (v Value) Members() iter.Seq[Value] { return v.children(Object) }

// Elements yields an array's elements, and nothing for any other value.
func (v Value) Elements() iter.Seq[Value] { return v.children(Array) }

func (v Value) children(kind Kind) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != kind {
			return
		}
		if v.e.flags&unentered != 0 {
			v.x.enter(v.e)
		}
		entries := v.x.entries[:v.e.limit]
		for at := int(v.e.first); at < len(entries) && yield(Value{v.x, &entries[at]}); {
			at = int(entries[at].next)
		}
	}
}

// Get returns the first member of that name.
func (v Value) Get(key string) Value {
	for member := range v.Members() {
		if e := member.e; (int(e.keyEnd-e.key) == len(key) || e.flags&roughKey != 0) && member.Key() == key {
			return member
		}
	}
	return Value{}
}

// At returns an element of an array.
func (v Value) At(index int) Value {
	for element := range v.Elements() {
		if index--; index < 0 {
			return element
		}
	}
	return Value{}
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
