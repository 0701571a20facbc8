// Package jsonindex checks JSON in one pass and notes where each value lies, so
// that a reader can pick a few fields and step over the rest at no cost.
package jsonindex

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"unsafe"
)

// Limits on one value.
const (
	MaxDepth  = 1000
	MaxValues = 1 << 20
)

// The ways in which Parse fails.
var (
	ErrCut     = errors.New("the JSON ends too soon")
	ErrSyntax  = errors.New("invalid JSON")
	ErrDepth   = fmt.Errorf("the JSON is nested more than %d deep", MaxDepth)
	ErrTooMany = fmt.Errorf("the JSON holds more than %d values", MaxValues)
)

// entry locates one value.
type entry struct {
	key, keyEnd uint32 // without the quotes
	start, end  uint32
	// next is the entry of the next sibling. While scan has a container open, it is the parent.
	next uint32
	// A container's children begin at first, and lie before limit. While it is unentered, first is its pair.
	first, limit uint32
	kind         Kind
	flags        uint8
}

// A string is rough if it has an escape or a byte outside ASCII.
const (
	roughValue = 1 << iota
	roughKey
	// unentered marks a container whose children are not indexed yet.
	unentered
)

// Index holds one parsed value at a time. The zero value works.
type Index struct {
	data    []byte
	entries []entry
	// count is the number of entries in use, on the vector path.
	count uint32
	outline
	// unquoted holds the text of rough strings.
	unquoted []byte
}

// Parse indexes the first value in data, and returns the offset at which it ended or
// failed. It invalidates every Value and string that the Index gave out before.
func (x *Index) Parse(data []byte) (Value, int, error) {
	data = data[:min(len(data), math.MaxInt32)]
	x.data, x.unquoted = data, x.unquoted[:0]
	if hasVectors {
		if end, ok := x.scanVectors(data); ok {
			if x.count = 1; len(x.entries) == 0 {
				x.entries = make([]entry, 64)
			}
			x.entries[0] = entry{end: uint32(end), kind: Kind(data[0]), flags: unentered}
			return Value{x, &x.entries[0]}, end, nil
		}
	}
	return x.parsePortably(data)
}

func (x *Index) parsePortably(data []byte) (Value, int, error) {
	end, err := x.scan(data)
	if err != nil {
		if end >= len(data) && errors.Is(err, ErrSyntax) {
			return Value{}, len(data), ErrCut
		}
		return Value{}, end, err
	}
	return Value{x, &x.entries[0]}, end, nil
}

// Whole is Parse for text that must hold one value and nothing else.
func (x *Index) Whole(data []byte) (Value, bool) {
	v, end, err := x.Parse(data)
	return v, err == nil && skipSpace(data, end) == len(data)
}

// scan indexes every value at once. It is one loop of jumps because every byte of a log may pass through it.
func (x *Index) scan(data []byte) (int, error) {
	var (
		entries  = x.entries[:cap(x.entries)]
		e        *entry
		count    uint32
		open     uint32
		depth, i int
		closer   byte
	)
item:
	if int(count) >= len(entries) {
		if count >= MaxValues {
			return i, ErrTooMany
		}
		entries = append(make([]entry, 0, max(2*len(entries), 64)), entries...)
		entries = entries[:cap(entries)]
		x.entries = entries
	}
	e = &entries[count]
	count++
	e.flags = 0
	if closer == '}' {
		if i >= len(data) || data[i] != '"' {
			if i = skipSpace(data, i); i >= len(data) || data[i] != '"' {
				return i, ErrSyntax
			}
		}
		e.key = uint32(i + 1)
		if i = plainRun(data, i+1); i >= len(data) || data[i] != '"' {
			var ok bool
			if i, ok = roughString(data, i, e, roughKey); !ok {
				return i, ErrSyntax
			}
		}
		e.keyEnd = uint32(i)
		if i++; i >= len(data) || data[i] != ':' {
			if i = skipSpace(data, i); i >= len(data) || data[i] != ':' {
				return i, ErrSyntax
			}
		}
		i++
	}
value:
	if i >= len(data) {
		return i, ErrSyntax
	}
	e.start, e.kind = uint32(i), Kind(data[i])
	switch c := data[i]; c {
	case '"':
		if i = plainRun(data, i+1); i >= len(data) || data[i] != '"' {
			var ok bool
			if i, ok = roughString(data, i, e, roughValue); !ok {
				return i, ErrSyntax
			}
		}
		i++
	case '{', '[':
		if depth >= MaxDepth {
			return i, ErrDepth
		}
		e.first, e.limit = count, count
		if i++; i < len(data) && data[i] <= ' ' {
			i = skipSpace(data, i)
		}
		if i < len(data) && data[i] == c+2 { // its closing bracket
			i++
			break
		}
		depth++
		e.next, open, closer = open, count-1, c+2
		goto item
	case ' ', '\n', '\r', '\t':
		i = skipSpace(data, i)
		goto value
	default:
		var ok bool
		if i, ok = scalar(data, i); !ok {
			return i, ErrSyntax
		}
	}
	e.end, e.next = uint32(i), count
	for depth > 0 {
		if i >= len(data) {
			return i, ErrSyntax
		}
		switch c := data[i]; {
		case c == ',':
			i++
			goto item
		case c == closer:
			i++
			depth--
			e = &entries[open]
			open = e.next
			e.end, e.next, e.limit = uint32(i), count, count
			closer = byte(entries[open].kind) + 2
		case IsSpace(c):
			i = skipSpace(data, i)
		default:
			return i, ErrSyntax
		}
	}
	return i, nil
}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// word returns the eight bytes at i, which the caller has checked to be there.
func word(data []byte, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(data)), i))[:])
}

// special sets the high bit of the first byte that is a quote, a backslash, a control or not ASCII.
// Flipping bit 1 moves the quote next to the controls, so that one subtraction finds both.
func special(w uint64) uint64 {
	return (((w ^ (ones * 2)) - ones*0x21) | ((w ^ (ones * 0x5c)) - ones)) & highs
}

// plainRun returns the offset of the first special byte, or one within eight of the end.
func plainRun(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if m := special(word(data, i)); m != 0 {
			return i + bits.TrailingZeros64(m)>>3
		}
	}
	return i
}

// roughString finishes a string byte by byte where it must, and returns the offset of its closing quote.
func roughString(data []byte, i int, e *entry, rough uint8) (int, bool) {
	for i < len(data) {
		switch c := data[i]; {
		case c == '"':
			return i, true
		case c == '\\':
			e.flags |= rough
			var ok bool
			if i, ok = escape(data, i+1); !ok {
				return i, false
			}
		case c < ' ':
			return i, false
		case c >= 0x80:
			e.flags |= rough
		}
		i = plainRun(data, i+1)
	}
	return i, false
}

// escape checks what follows a backslash, and returns the offset of its last byte.
func escape(data []byte, i int) (int, bool) {
	if i >= len(data) || data[i] != 'u' {
		return i, i < len(data) && escapes[data[i]] != 0
	}
	for range 4 {
		if i++; i >= len(data) || hexDigit(data[i]) < 0 {
			return i, false
		}
	}
	return i, true
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func hexDigit(c byte) rune {
	switch lower := c | 0x20; {
	case isDigit(c):
		return rune(c - '0')
	case 'a' <= lower && lower <= 'f':
		return rune(lower-'a') + 10
	}
	return -1
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// IsSpace reports whether JSON takes c for white space.
func IsSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func skipSpace(data []byte, i int) int {
	for i < len(data) && IsSpace(data[i]) {
		for i++; i+8 <= len(data); i += 8 {
			if other := word(data, i) ^ ones*' '; other != 0 {
				i += bits.TrailingZeros64(other) >> 3
				break
			}
		}
	}
	return i
}

// scalar passes over a number, true, false or null.
func scalar(data []byte, i int) (int, bool) {
	var literal string
	switch data[i] {
	case 't':
		literal = "true"
	case 'f':
		literal = "false"
	case 'n':
		literal = "null"
	default:
		return number(data, i)
	}
	for k := range len(literal) {
		if i+k >= len(data) || data[i+k] != literal[k] {
			return i + k, false
		}
	}
	return i + len(literal), true
}

func number(data []byte, i int) (int, bool) {
	if data[i] == '-' {
		i++
	}
	ok := true
	if i < len(data) && data[i] == '0' {
		i++
	} else {
		i, ok = digits(data, i)
	}
	if ok && i < len(data) && data[i] == '.' {
		i, ok = digits(data, i+1)
	}
	if ok && i < len(data) && data[i]|0x20 == 'e' {
		if i++; i < len(data) && (data[i] == '+' || data[i] == '-') {
			i++
		}
		i, ok = digits(data, i)
	}
	return i, ok
}

func digits(data []byte, start int) (int, bool) {
	i := start
	for i < len(data) && isDigit(data[i]) {
		i++
	}
	return i, i > start
}
