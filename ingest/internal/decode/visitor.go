package decode

import (
	"bytes"
	"encoding/base64"
	"errors"

	"taintobserver/ingest/internal/envelope"
	"taintobserver/ingest/internal/frame"
	"taintobserver/ingest/internal/jsonindex"
	"taintobserver/ingest/internal/unpack"
)

// visitor is a Decoder as an envelope sees it.
type visitor Decoder

func (v *visitor) Event(event jsonindex.Value, cluster string) {
	d := (*Decoder)(v)
	d.note(event)
	if err := d.accept(event, cluster); err != nil {
		d.unreadable(event.Raw(), err, cluster, false)
	}
}

func (v *visitor) Text(text []byte, from jsonindex.Value, cluster string) {
	d := (*Decoder)(v)
	d.deeper(from, cluster, func() { d.line(text, cluster) })
}

func (v *visitor) Packed(data jsonindex.Value, cluster string) {
	d := (*Decoder)(v)
	d.deeper(data, cluster, func() {
		text := data.Bytes()
		if packed, err := base64.StdEncoding.AppendDecode(nil, text); err == nil {
			if what := unpack.Binary(d.whole(packed, func(r *frame.Record) { d.read(r, cluster) })); what != "" {
				d.unreadable(nil, errors.New("the record's base64 holds "+what), cluster, true)
			}
		} else if bytes.HasPrefix(text, []byte("H4sI")) || bytes.HasPrefix(text, []byte("eyJ")) { // gzip and JSON
			d.unreadable(nil, errors.New("the record's base64 is damaged"), cluster, true)
		} else {
			d.line(text, cluster)
		}
	})
}

func (v *visitor) Other(record jsonindex.Value, cluster string) {
	d := (*Decoder)(v)
	// To skip a wrapped event in silence could turn a fault into an all clear.
	if envelope.HoldsEvent(record.Raw()) && !record.Get("protoPayload").Get("serviceName").Exists() {
		d.note(record)
		d.unreadable(record.Raw(), errors.New("an audit event is wrapped in a way that is not known"), cluster, false)
		return
	}
	d.result.skip(d.nameOrNeighbour(cluster))
}
