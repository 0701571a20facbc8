// Package clustername says what may name a cluster on a server, whether a flag, a token, a path, a header or an envelope gives the name.
package clustername

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxBytes = 253

// Check refuses a name that would be a nuisance in a label, a URL or a terminal.
func Check(name string) error {
	odd := func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) }
	if name == "" || len(name) > maxBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("a cluster's name must have 1 to %d bytes, and no spaces or control characters", maxBytes)
	}
	return nil
}
