package decode

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"taintobserver/ingest/internal/audit"
	"taintobserver/ingest/internal/envelope"
)

func (d *Decoder) unreadable(text []byte, cause error, cluster string, cut bool) {
	loss := Loss{Cut: cut, Cluster: d.nameOrNeighbour(cluster), Cause: cause, Line: d.record.Line}
	if d.keepBeforeCut(text, &loss, cluster) {
		return
	}
	if loss.describe(text); d.isFuture(loss.To) {
		loss.From, loss.To = time.Time{}, time.Time{}
	}
	if len(d.result.Losses) < namedLosses {
		loss.Line += int64(bytes.Count(d.record.Data[:min(d.offset, len(d.record.Data))], []byte{'\n'}))
	}
	d.result.addLoss(loss)
}

// describe finds what an unreadable record was about, and when.
func (l *Loss) describe(text []byte) {
	l.Audit = envelope.HoldsEvent(text)
	text = bytes.ReplaceAll(text, []byte{'\\'}, nil)
	field := func(keys ...string) []string {
		var values []string
		for _, key := range keys {
			values = append(values, quotedValues(text, key)...)
		}
		return values
	}
	stamps := field("requestReceivedTimestamp", "stageTimestamp", "RequestReceivedTime", "StageReceivedTime")
	var times []time.Time
	for _, stamp := range stamps {
		if t, err := audit.ParseTime(stamp); err == nil && !t.IsZero() {
			times = append(times, t.Truncate(time.Microsecond))
		}
	}
	if times != nil {
		l.From, l.To = slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
	}
	// Damage can join the start of one record to the end of a later one, with any number lost between them.
	targets := field("requestURI", "RequestUri", "resourceName")
	l.Alone = !l.Cut && len(targets) == 1 && len(field("auditID", "AuditId", "insertId")) <= 1 && bytes.IndexByte(text, 0) < 0
	if !l.Alone {
		return
	}
	path, _, _ := strings.Cut(targets[0], "?")
	rest, isNode := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(path, "/api/"), "core/"), "v1/nodes")
	if isNode {
		name, _, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "/")
		if isName(name) {
			l.Node = name
		}
	} else {
		l.Harmless = strings.Contains(path, "/") && !bytes.Contains(text, []byte(`"nodes"`)) && !slices.Contains(field("kind"), "Node") &&
			!slices.ContainsFunc(strings.Split(path, "/"), decidesVerdicts)
	}
	if verbs := field("verb", "Verb"); len(verbs) == 1 && (verbs[0] == "list" || verbs[0] == "watch" || verbs[0] == "get" && !isNode) {
		l.Harmless = true
	}
}

// decidesVerdicts knows the resources, beside nodes, of which a lost write could make a finding wrong.
func decidesVerdicts(resource string) bool {
	return resource == "daemonsets" || resource == "deployments" || resource == "nodereadinessrules"
}

func isName(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r != '-' && r != '.' && (r < 'a' || r > 'z') && (r < '0' || r > '9') })
}

// quotedValues returns the complete strings that follow "key": in text.
func quotedValues(text []byte, key string) (values []string) {
	for marker := []byte(`"` + key + `"`); len(values) < 8; {
		var found bool
		if _, text, found = bytes.Cut(text, marker); !found {
			break
		}
		if rest, ok := bytes.CutPrefix(bytes.TrimLeft(text, ": "), []byte{'"'}); ok {
			if value, _, closed := bytes.Cut(rest[:min(len(rest), 4096)], []byte{'"'}); closed {
				values = append(values, string(value))
			}
		}
	}
	return values
}
