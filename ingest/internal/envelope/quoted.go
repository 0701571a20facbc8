package envelope

import (
	"bytes"

	"taintobserver/ingest/internal/jsonindex"
)

func isNestedKey(key string) bool {
	switch key {
	case "user", "impersonatedUser", "authenticationMetadata", "sourceIPs", "objectRef", "responseStatus", "annotations":
		return true
	}
	return isBodyKey(key)
}

// Unquote rewrites an event whose nested fields are JSON strings, as log stores with flat columns
// hold them. It returns nil if no field is one.
func (o *Opener) Unquote(event value) []byte {
	out, changed := []byte{'{'}, false
	for member := range event.Members() {
		raw := member.Raw()
		if member.Kind() == jsonindex.String && isNestedKey(member.Key()) {
			if raw = o.dynamic(member); isAbsent(raw) {
				changed = true
				continue
			}
			changed = changed || raw[0] != '"'
		}
		out = append(jsonindex.AppendKey(out, member.Key()), raw...)
	}
	if !changed {
		return nil
	}
	return append(out, '}')
}

// isAbsent knows how tables spell a missing field. The Azure CLI prints a null as None.
func isAbsent(raw []byte) bool {
	return string(raw) == "null" || string(raw) == `""` || string(raw) == `"None"`
}

// dynamic returns the JSON that a cell holds, or the usable part of a body that
// was cut to fit. Other text, such as skipped-too-big-size-object, stays a string.
func (o *Opener) dynamic(cell value) []byte {
	text := bytes.TrimSpace(cell.Bytes())
	if _, ok := o.cell.Whole(text); ok {
		return text
	}
	if body := salvageBody(text); body != nil {
		return body
	}
	return cell.Raw()
}
