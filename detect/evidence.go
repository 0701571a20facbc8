package detect

import (
	"fmt"
	"slices"
	"time"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

func partyOf(f *timeline.Fact) *Party {
	a := f.Actor
	if a == nil {
		a = &timeline.Actor{}
	}
	p := &Party{AuditID: f.AuditID, User: a.User, UserAgent: a.UserAgent, Time: f.Completed,
		Writer: a.Writer().Name(), Impersonator: a.Impersonator, Pod: a.Pod}
	if f.State != nil {
		p.ResourceVersion = phrase.Version(f.State.ResourceVersion)
	}
	return p
}

// party is nil for a move that nobody is known to have made.
func (m *move) party() *Party {
	if !m.attributed() {
		return nil
	}
	p := partyOf(m.Fact)
	p.Writer, p.Webhook = m.writer.Name(), m.Webhook
	return p
}

func (m *move) who() string { return m.writer.Name() }

// cite adds a line of evidence in its place in time, once.
func (f *Finding) cite(e Evidence) {
	if slices.Contains(f.Evidence, e) {
		return
	}
	at := len(f.Evidence)
	for at > 0 && f.Evidence[at-1].Time.After(e.Time) {
		at--
	}
	f.Evidence = slices.Insert(f.Evidence, at, e)
}

func (f *Finding) citeFact(fact *timeline.Fact, text string) {
	e := Evidence{Time: fact.Completed, AuditID: fact.AuditID, Text: text}
	if fact.Actor != nil {
		e.Writer = fact.Actor.Writer().Name()
	}
	f.cite(e)
}

func (f *Finding) citeStep(s *timeline.Step, text string) {
	e := Evidence{Time: s.Time, AuditID: s.Fact.AuditID, ResourceVersion: phrase.Version(s.ResourceVersion), Text: text}
	if w := s.Writer(); w != (timeline.Writer{}) {
		e.Writer = w.Name()
	}
	f.cite(e)
}

// citeMove passes over a nil move.
func (f *Finding) citeMove(m *move) {
	if m != nil {
		f.citeStep(m.Step, m.text())
	}
}

func (m *move) text() string {
	if m.Kind == timeline.StepBaseline && m.After.Has(cordonID) {
		return "first seen cordoned"
	}
	switch m.Kind {
	case timeline.StepCreated:
		return "created the node with " + phrase.Taints(m.After)
	case timeline.StepBaseline:
		return "first seen with " + phrase.Taints(m.After)
	case timeline.StepUnattributed:
		if m.Hole != nil {
			return phrase.Changes(m.changes) + " (likely by a write of " + m.Hole.Actor.Writer().Name() + " whose body is not in the log)"
		}
		return phrase.Changes(m.changes) + " (by a write that is not in the log)"
	}
	return phrase.Changes(m.changes)
}

// citeRejections cites the first and last of a run of rejected writes.
func (f *Finding) citeRejections(rejected []*timeline.Fact, what string) {
	first, last := rejected[0], rejected[len(rejected)-1]
	f.citeFact(first, fmt.Sprintf("%s: refused with %d", what, first.Write.Code))
	if len(rejected) > 1 {
		f.citeFact(last, fmt.Sprintf("attempt %d: refused with %d", len(rejected), last.Write.Code))
	}
}

// quoteRefusal gives the apiserver's own words.
func quoteRefusal(f *timeline.Fact) string {
	text := fmt.Sprintf("The apiserver answered %d", f.Write.Code)
	if f.Write.Message != "" {
		text += `: "` + f.Write.Message + `"`
	}
	if refusalOf(f.Write) == failedTest && f.Write.Request != nil {
		text += ", which is how it reports a JSON patch whose test or index no longer fits"
	}
	return text + "."
}

func between(from, to time.Time) string { return phrase.Duration(to.Sub(from)) }
