package ask

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"taintobserver/detect"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/termtext"
	"taintobserver/timeline"
)

// Changes lists what each write did to each taint and cordon, across all nodes.
func (a *Archive) Changes(ctx context.Context, f Filter) (Changes, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	doc := Changes{Changes: []Change{}, Coverage: a.Coverage}
	nodes, writers, keys := map[string]bool{}, map[timeline.Writer]bool{}, map[string]bool{}
	err := a.each(ctx, f, func(c *Cluster, node string, v detect.Verdict) {
		findings := indexFindings(v.Findings)
		for _, h := range v.Histories {
			nodes[node] = true
			for i := range h.Steps {
				s := &h.Steps[i]
				for _, change := range s.ChangesWithCordon() {
					writers[s.Writer()], keys[change.Taint.Key] = true, true
					if f.HasTime(s.Time) && f.HasTaint(change.Taint) && f.HasWriter(s.Writer()) {
						doc.Changes = append(doc.Changes, newChange(c.Name, node, s, change, findings))
					}
				}
			}
		}
		if a.MostChanges > 0 && len(doc.Changes) > a.MostChanges {
			stop(&Refusal{TooBroad, fmt.Sprintf("over %s changes match; narrow them by time, node, taint or writer", phrase.Number(a.MostChanges))})
		}
	})
	if refusal, ok := errors.AsType[*Refusal](context.Cause(ctx)); ok {
		return Changes{}, refusal
	} else if err != nil {
		return Changes{}, err
	}
	// The sort is stable, so that the changes of one node keep their order.
	slices.SortStableFunc(doc.Changes, func(a, b Change) int {
		return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.Node, b.Node))
	})
	for _, node := range f.Nodes {
		if !nodes[node] {
			doc.Notes = append(doc.Notes, a.unknownNode(node).Message)
		}
	}
	doc.Notes = append(doc.Notes, f.UnknownKeys(slices.AppendSeq(a.Keys(), maps.Keys(keys)))...)
	if len(f.Nodes) == 0 && f.Since.IsZero() {
		delete(writers, timeline.Writer{})
		doc.Notes = append(doc.Notes, f.UnknownWriters(slices.Collect(maps.Keys(writers)))...)
	}
	return doc, nil
}

func newChange(cluster, node string, s *timeline.Step, change timeline.Change, findings findingIndex) Change {
	c := Change{Cluster: cluster, Node: node, Time: s.Time, Op: change.Op, Taint: change.Taint, Was: change.Was}
	if by := detect.PartyOf(s); by != nil {
		c.Writer, c.User, c.AuditID, c.Mechanism, c.Guard, c.Unsure = by.Writer, by.User, by.AuditID, s.Mechanism, s.Guard, s.Unsure
	}
	if f := findings.of(s, change.Op, change.Taint); f != nil {
		c.Finding = f.ID
	}
	return c
}

// WriteCSV writes one row for each change, with the JSON's names as headings.
func (doc Changes) WriteCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	// The writer keeps its first error for Error.
	_ = out.Write([]string{"cluster", "node", "time", "op", "taint", "writer", "user", "mechanism", "guard", "auditID", "finding"})
	for _, c := range doc.Changes {
		row := []string{c.Cluster, c.Node, c.Time.Format(time.RFC3339Nano), string(c.Op), c.Taint.String(), c.Writer, c.User, string(c.Mechanism), string(c.Guard), c.AuditID, c.Finding}
		for i := range row {
			row[i] = inertCell(row[i])
		}
		_ = out.Write(row)
	}
	out.Flush()
	return out.Error()
}

// inertCell keeps text from a log from beginning a formula, also in a spreadsheet that splits cells at semicolons.
func inertCell(text string) string {
	parts := strings.Split(termtext.Line(text), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
