package ci_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"taintobserver/detect"
	"taintobserver/internal/ci"
	"taintobserver/test/testrig"
	"taintobserver/timeline"
)

func TestBaseline(t *testing.T) {
	const earlier = `{"findings": [
{"kind": "lost-update", "confidence": "high", "culprit": {"writer": "old"}, "taint": {"key": "a"}},
{"kind": "lost-update", "confidence": "low", "culprit": {"writer": "unsure"}},
{"kind": "lost-update", "confidence": "high", "status": "ignored", "culprit": {"writer": "excused"}},
{"kind": "orphaned-taint", "confidence": "medium", "culprit": null, "taint": {"key": "a"}}]}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(earlier)
	testrig.Check(t, err)
	for _, saved := range []string{earlier, "\ufeff" + strings.ReplaceAll(earlier, "\n", "\r\n"), utf16} {
		baseline, err := ci.LoadBaseline(testrig.WriteFile(t, "baseline.json", saved))
		testrig.Check(t, err)
		for _, c := range []struct {
			kind        detect.Kind
			writer, key string
			known       bool
		}{
			{detect.LostUpdate, "old", "b", true}, {detect.LostUpdate, "new", "a", false}, {detect.TaintFight, "old", "a", false},
			{detect.LostUpdate, "unsure", "a", false}, {detect.LostUpdate, "excused", "a", false},
			{detect.OrphanedTaint, "", "a", true}, {detect.OrphanedTaint, "", "b", false},
		} {
			f := detect.Finding{Kind: c.kind, Taint: timeline.Taint{Key: c.key}}
			if c.writer != "" {
				f.Culprit = &detect.Party{Writer: c.writer}
			}
			if baseline.Has(&f) != c.known {
				t.Errorf("%+v", c)
			}
		}
	}
	for text, cause := range map[string]string{"": "empty", "{,}": "at byte 2", `{"findings": [{}]}`: `finding 1 has no "kind"`, earlier + earlier: "more follows"} {
		if _, err := ci.LoadBaseline(testrig.WriteFile(t, "baseline.json", text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
