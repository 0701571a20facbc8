package frame

import (
	"bytes"
	"errors"
	"strings"

	"taintobserver/ingest/internal/envelope"
	"taintobserver/ingest/internal/jsonindex"
)

// Of a long damaged record, the start is kept for the bodies of a node write, and the end for its times.
const (
	keptStart = 1 << 20
	keptEnds  = 32 << 10
)

// Elision stands for the middle of a damaged record that was too long to keep.
const Elision = "\x00…\x00"

// remains collects the two ends of a damaged record.
type remains struct {
	head, tail []byte
	elided     bool
}

func (r *remains) add(text []byte) {
	n := min(len(text), keptStart-len(r.head))
	r.head, text = append(r.head, text[:n]...), text[n:]
	r.elided = r.elided || len(r.tail)+len(text) > keptEnds
	if r.tail = append(r.tail, text[max(0, len(text)-keptEnds):]...); len(r.tail) > keptEnds {
		r.tail = r.tail[len(r.tail)-keptEnds:]
	}
}

// minRow is shorter than any row that holds an event.
const minRow = 64

// endsRow reports whether the text so far ends as it does between two rows.
func (r *remains) endsRow() bool {
	end := r.head
	if len(r.tail) > 0 {
		end = r.tail
	}
	end, comma := bytes.CutSuffix(bytes.TrimSpace(end), []byte{','})
	return comma && bytes.HasSuffix(bytes.TrimSpace(end), []byte{']'})
}

func (r *remains) text() []byte {
	if r.elided {
		r.head = append(r.head, Elision...)
	}
	return append(r.head, r.tail...)
}

// damage passes over text up to the next record, and emits it. A nil cause makes it harmless, unless it held an event.
// The next record is a line that is not indented, or a valid object that mentions an audit event.
func (s *splitter) damage(cause error, open int) { s.damageUpTo("{\n", cause, open) }

// damageUpTo also stops at the next row if stops has a bracket, and reports whether it did.
func (s *splitter) damageUpTo(stops string, cause error, open int) (atRow bool) {
	record := Record{Kind: Damaged, Line: s.line, Cluster: s.cluster, Cause: cause}
	var kept remains
	take := func(n int) {
		kept.add(s.rest()[:n])
		s.advance(n)
	}
	// A torn line can be followed at once by the next, which is then no part of it.
	if s.have(1) {
		take(1)
	}
	newLine := false
	for !newLine && s.have(1) {
		i := bytes.IndexAny(s.rest(), stops)
		if i < 0 {
			take(len(s.rest()))
			continue
		}
		if take(i); s.buf[s.pos] == '\n' {
			take(1)
			newLine = s.have(1) && strings.IndexByte(" \t\r\n\",]}", s.buf[s.pos]) < 0
			continue
		}
		_, n, err := s.parse(0)
		if s.buf[s.pos] == '[' {
			if atRow = err == nil && n > minRow && kept.endsRow(); atRow {
				break
			}
			n = 1
		} else if err != nil {
			n = 1
		} else if envelope.Mentions(s.rest()[:n]) {
			break
		}
		take(n)
	}
	s.midLine = s.midLine && !newLine
	atEnd := !s.have(1)
	record.Data = kept.text()
	if cause == nil && envelope.Mentions(record.Data) {
		record.Cause = jsonindex.ErrSyntax
	}
	if newLine && errors.Is(cause, jsonindex.ErrSyntax) && bytes.HasPrefix(record.Data, []byte{'{'}) {
		if _, _, err := s.index.Parse(bytes.TrimSpace(record.Data)); errors.Is(err, jsonindex.ErrCut) {
			record.Cause = err
		}
	}
	record.Cut = open > 0 && (newLine || atEnd) || atEnd && !s.withinLine && errors.Is(cause, jsonindex.ErrCut)
	if !atRow {
		s.stray, s.brokenOff = true, (s.brokenOff || open > 0) && !newLine
	}
	if record.Cause != nil {
		s.emit(record)
	}
	return atRow
}
