package evaluate

import (
	"github.com/rs/zerolog"

	"taintobserver/internal/serve/alerting"
	"taintobserver/store"
)

// logFindings writes a line for each finding that is new, or whose standing has changed.
func logFindings(log zerolog.Logger, known, changed []store.Finding) {
	if len(changed) == 0 {
		return
	}
	before := make(map[string]*store.Finding, len(known))
	for i := range known {
		before[known[i].ID] = &known[i]
	}
	for _, f := range changed {
		message := "finding"
		if old := before[f.ID]; old != nil {
			if old.Status == f.Status && old.Confidence == f.Confidence && old.Severity == f.Severity {
				continue
			}
			message = "finding changed"
		}
		level := zerolog.InfoLevel
		if alerting.Pages(&f) {
			level = zerolog.WarnLevel
		}
		line := log.WithLevel(level).Str("id", f.ID).Str("kind", string(f.Kind)).Str("status", string(f.Status)).
			Str("severity", string(f.Severity)).Str("confidence", string(f.Confidence)).
			Str("cluster", f.Cluster).Str("node", f.Node).Str("taint", f.Taint.ID().String()).Time("at", f.Time)
		if f.Culprit != nil {
			line.Str("culprit", f.Culprit.Writer)
		}
		line.Str("summary", f.Summary).Msg(message)
	}
}
