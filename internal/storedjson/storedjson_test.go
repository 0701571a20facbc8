package storedjson_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"taintobserver/internal/replay"
	"taintobserver/internal/storedjson"
	"taintobserver/test/testrig"
	"taintobserver/timeline"
)

func readsAsEncodingJSON[T any](t *testing.T, value T) {
	t.Helper()
	written, err := json.Marshal(value)
	testrig.Check(t, err)
	var got, want T
	testrig.Check(t, json.Unmarshal(written, &want))
	testrig.Check(t, storedjson.Unmarshal(written, &got))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s\nis read as %+v", written, got)
	}
}

func TestEveryCapturedFindingIsReadAsEncodingJSONReadsIt(t *testing.T) {
	for _, path := range testrig.AllCaptures(t) {
		result, err := replay.Run(t.Context(), []string{path}, replay.Options{})
		testrig.Check(t, err)
		readsAsEncodingJSON(t, result.Report.Findings)
	}
}

func TestOddTextIsReadAsEncodingJSONReadsIt(t *testing.T) {
	for _, text := range []string{"\xff", "\xed\xa0\x80", "\x00<\u2028", "😀"} {
		readsAsEncodingJSON(t, timeline.NodeState{UID: text, Details: &timeline.NodeDetails{Labels: map[string]string{text + "\xfe": text, text + "\xfd": text}}})
	}
}
