package jsonindex

import (
	"bytes"
	"errors"
)

// Cut is what is left of an object whose text ends too soon.
type Cut struct {
	// Members is the object up to its last whole member, without a closing brace.
	Members []byte
	// Key and Rest are the member in which the text ends. They are empty if it ends before a value begins.
	Key  string
	Rest []byte
}

// maxMarker limits what may follow a cut, such as "[Truncated...]".
const maxMarker = 64

// Cut reads an object that is valid as far as it goes. It returns false for any other text.
func (x *Index) Cut(text []byte) (Cut, bool) {
	text = bytes.TrimSpace(text)
	_, end, err := x.Parse(text)
	marked := errors.Is(err, ErrSyntax) && len(text)-end <= maxMarker && !bytes.ContainsAny(text[end:], `{}"`)
	if !marked && !errors.Is(err, ErrCut) || end == 0 || text[0] != '{' {
		return Cut{}, false
	}
	text = text[:end]
	cut := Cut{Members: text[:1]}
	for at := 1; at < len(text); {
		key, n, err := x.Parse(text[at:])
		if err != nil {
			break
		}
		name := string(key.Bytes())
		start := skipSpace(text, skipSpace(text, at+n)+1)
		if start >= len(text) {
			break
		}
		// A number that ends with the text may have lost digits.
		if _, n, err = x.Parse(text[start:]); err != nil || start+n == len(text) && isDigit(text[len(text)-1]) {
			cut.Key, cut.Rest = name, text[start:]
			break
		}
		cut.Members, at = text[:start+n], skipSpace(text, start+n)+1
	}
	return cut, true
}

// CutString returns the content of a string whose text ends too soon, less an escape that the cut split.
func (x *Index) CutString(text []byte) []byte {
	for end := len(text); end > 0 && end > len(text)-len(`\u0000`); end-- {
		if v, ok := x.Whole(append(text[:end:end], '"')); ok {
			return bytes.Clone(v.Bytes())
		}
	}
	return nil
}
