package audit

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"taintobserver/ingest/internal/jsonindex"
)

// Body is a request or response object. The zero Body was not logged.
type Body struct {
	raw []byte
	// indexed is the same value, if Fast decoded the event.
	indexed jsonindex.Value
}

// RawBody wraps JSON text. Anything but an object or an array stands for a body that was left out.
func RawBody(raw []byte) Body {
	if len(raw) == 0 || raw[0] != '{' && raw[0] != '[' {
		return Body{}
	}
	return Body{raw: raw}
}

// IndexedBody is RawBody for a value that is indexed.
func IndexedBody(v jsonindex.Value) Body {
	if kind := v.Kind(); kind != jsonindex.Object && kind != jsonindex.Array {
		return Body{}
	}
	return Body{raw: v.Raw(), indexed: v}
}

// Logged reports whether there is a body.
func (b Body) Logged() bool { return len(b.raw) > 0 }

// IsArray reports whether the body is an array, as a JSON patch is.
func (b Body) IsArray() bool { return b.Logged() && b.raw[0] == '[' }

// Raw returns the JSON text.
func (b Body) Raw() []byte { return b.raw }

// Decode reports whether the body was logged and fits into the given value.
func (b Body) Decode(into any) bool {
	if b.indexed.Exists() {
		return Unmarshal(pruned(b.indexed, into), into) == nil
	}
	return b.Logged() && Unmarshal(b.raw, into) == nil
}

// Identity is what tells one version of an object from all others.
type Identity struct {
	UID             string `json:"uid"`
	ResourceVersion string `json:"resourceVersion"`
}

// Identity reads the body's metadata. Its strings may point into the input buffer.
func (b Body) Identity() (Identity, bool) {
	var c checker
	metadata := c.member(c.is(b.indexed, jsonindex.Object), "metadata", jsonindex.Object)
	fast := Identity{c.member(metadata, "uid", jsonindex.String).Text(), c.member(metadata, "resourceVersion", jsonindex.String).Text()}
	if !c.unusual {
		return fast, true
	}
	var object struct {
		Metadata Identity `json:"metadata"`
	}
	if !b.Decode(&object) {
		return Identity{}, false
	}
	return object.Metadata, true
}

// Status returns the body as a Status, if it is one.
func (b Body) Status() (Status, bool) {
	var status metav1.Status
	if !b.Decode(&status) || status.Kind != "Status" {
		return Status{}, false
	}
	return statusOf(&status), true
}

// Node decodes the body as a Node, or as a merge patch of one. If it is neither, n holds nothing of it.
func (b Body) Node(n *Node) bool {
	return b.Logged() && !b.IsArray() && (b.indexed.Exists() && fastNode(b.indexed, n) || referenceNode(b.raw, n))
}

func statusOf(in *metav1.Status) Status {
	status := Status{Code: int(in.Code), Message: in.Message}
	if in.Details != nil {
		status.Name, status.UID = in.Details.Name, string(in.Details.UID)
		for _, cause := range in.Details.Causes {
			status.Causes = append(status.Causes, cause.Message)
		}
	}
	return status
}
