package auditrig

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"taintobserver/test/testrig"
)

// MixNames are the captures of the benchmarks. The list is fixed, so that a new capture does not move the figures.
var MixNames = []string{
	"bootstrap-deadlock", "busy-fleet", "duplicate-unreachable", "field-reports", "healthy", "late-taint",
	"orphaned-bootstrap", "other-races", "stale-snapshot-clobber",
}

// Slot is where a template takes the number of its copy.
const Slot = "\x00"

var (
	nodeName = regexp.MustCompile(`"resource":"nodes","name":"([^"]+)"`)
	uuidTail = regexp.MustCompile(`-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-`)
)

// Template returns a capture's lines with a slot in each node name, UID and audit ID. Its copies make one large cluster.
func Template(name string) ([]byte, error) {
	text, err := unpack(testrig.Capture(name))
	var nodes, renames []string
	for _, match := range nodeName.FindAllSubmatch(text, -1) {
		nodes = append(nodes, string(match[1]))
	}
	slices.SortFunc(nodes, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, node := range slices.Compact(nodes) {
		renames = append(renames, node, node+"-"+Slot)
	}
	var out []byte
	from := 0
	for _, match := range uuidTail.FindAllIndex(text, -1) {
		out, from = append(append(out, text[from:match[0]-6]...), Slot...), match[0]
	}
	return []byte(strings.NewReplacer(renames...).Replace(string(append(out, text[from:]...)))), err
}

// Copy fills the slots of a template, or of any part of one.
func Copy(template []byte, number int) []byte {
	return bytes.ReplaceAll(template, []byte(Slot), fmt.Appendf(nil, "%06x", number))
}

func unpack(path string) ([]byte, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}
