package ingest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"taintobserver/ingest/internal/audit"
	"taintobserver/ingest/internal/facts"
	"taintobserver/ingest/internal/jsonindex"
	"taintobserver/timeline"
)

// ReadSnapshot turns the output of `kubectl get ds,deploy,nodes -A -o json` into
// KindSnapshot and KindWorkload facts, stamped at. A NodeReadinessRule in it gives a KindRule fact.
// A list is read one item at a time.
func ReadSnapshot(r io.Reader, source, cluster string, at time.Time) ([]*timeline.Fact, error) {
	s := snapshot{cluster: cmp.Or(cluster, DefaultCluster), at: at.UTC().Truncate(time.Microsecond)}
	// PowerShell saves UTF-16, and other tools a byte-order mark.
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	for dec := json.NewDecoder(text); ; {
		first, err := dec.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = s.stream(dec, first)
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, fmt.Errorf("%s: not the output of kubectl get -o json: %w", source, err)
		}
	}
	if len(s.facts) == 0 {
		return nil, fmt.Errorf("%s holds no Node, DaemonSet or Deployment; make it with kubectl get ds,deploy,nodes -A -o json", source)
	}
	return s.facts, nil
}

type snapshot struct {
	cluster string
	at      time.Time
	builder facts.Builder
	facts   []*timeline.Fact
	index   jsonindex.Index
	// untyped are the items that wait for the kind of their list, which follows them if the keys are sorted.
	untyped []snapshotItem
}

// snapshotItem is an object, read as each kind that it may be.
type snapshotItem struct {
	name     string
	state    *timeline.NodeState
	workload *timeline.Workload
	rule     *timeline.ReadinessRule
}

var errNoObject = errors.New("it is no JSON object")

// stream takes one object or list, whose first token has been read.
func (s *snapshot) stream(dec *json.Decoder, first json.Token) error {
	if first != json.Delim('{') {
		return errNoObject
	}
	var raw json.RawMessage
	object := []byte{'{'}
	for dec.More() {
		token, err := dec.Token()
		if key, _ := token.(string); err == nil && key == "items" {
			err = s.streamItems(dec)
		} else if err == nil {
			err = dec.Decode(&raw)
			object = append(jsonindex.AppendKey(object, key), raw...)
		}
		if err != nil {
			return err
		}
	}
	if _, err := dec.Token(); err != nil {
		return err
	}
	untyped := s.untyped
	kind, err := s.addText(append(object, '}'))
	for _, item := range untyped {
		err = cmp.Or(err, s.addAs(strings.TrimSuffix(kind, "List"), item))
	}
	s.untyped = nil
	return err
}

func (s *snapshot) streamItems(dec *json.Decoder) error {
	switch first, err := dec.Token(); {
	case err != nil, first == nil:
		return err
	case first != json.Delim('['):
		return errors.New("items is no list")
	}
	for raw := json.RawMessage(nil); dec.More(); {
		err := dec.Decode(&raw)
		if err == nil {
			_, err = s.addText(raw)
		}
		if err != nil {
			return err
		}
	}
	_, err := dec.Token()
	return err
}

func (s *snapshot) addText(text []byte) (kind string, _ error) {
	object, _, err := s.index.Parse(text)
	if err != nil {
		return "", err
	}
	kind = strings.Clone(object.Get("kind").Text())
	return kind, s.add(object, kind)
}

// add takes one object, or a list within a list. The items of a typed list, such as a NodeList, do not repeat their kind.
func (s *snapshot) add(object jsonindex.Value, kind string) error {
	if object.Kind() != jsonindex.Object && object.Kind() != jsonindex.Null {
		return errNoObject
	}
	for item := range object.Get("items").Elements() {
		if err := s.add(item, cmp.Or(item.Get("kind").Text(), strings.TrimSuffix(kind, "List"))); err != nil {
			return err
		}
	}
	item, body := snapshotItem{name: strings.Clone(object.Get("metadata").Get("name").Text())}, audit.IndexedBody(object)
	if kind == "" || kind == "Node" {
		item.state = s.builder.State(body)
	}
	if kind == "" || kind == "DaemonSet" || kind == "Deployment" {
		item.workload = s.builder.Workload("", body)
	}
	if kind == "" || kind == "NodeReadinessRule" {
		item.rule = s.builder.Rule(body)
	}
	if kind == "" {
		s.untyped = append(s.untyped, item)
	}
	return s.addAs(kind, item)
}

func (s *snapshot) addAs(kind string, item snapshotItem) error {
	f := &timeline.Fact{Cluster: s.cluster, Received: s.at, Completed: s.at}
	switch kind {
	case "Node":
		f.Kind, f.Node, f.State = timeline.KindSnapshot, item.name, item.state
	case "DaemonSet", "Deployment":
		if f.Kind, f.Workload = timeline.KindWorkload, item.workload; f.Workload != nil {
			f.Workload.Kind = s.builder.String(kind)
		}
	case "NodeReadinessRule":
		f.Kind, f.Rule = timeline.KindRule, item.rule
	default:
		return nil
	}
	if item.name == "" || f.State == nil && f.Workload == nil && f.Rule == nil {
		return fmt.Errorf("the %s %q has no name or no readable spec", kind, item.name)
	}
	s.facts = append(s.facts, f)
	return nil
}
