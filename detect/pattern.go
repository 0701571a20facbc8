package detect

import "taintobserver/timeline"

// Pattern is a name as a config writes it, in which * stands for any text.
type Pattern string

// Matches compares the whole text.
func (p Pattern) Matches(text string) bool { return matches(string(p), text) }

// MatchesWriter tries the writer's user, its program and its short name.
func (p Pattern) MatchesWriter(w timeline.Writer) bool {
	return matchesWriter(string(p), w) || w != timeline.Writer{} && p.Matches(w.Name())
}

// MatchesParty is MatchesWriter for one side of a finding, and false for nil.
func (p Pattern) MatchesParty(party *Party) bool {
	return party != nil && p.MatchesWriter(party.writer())
}
