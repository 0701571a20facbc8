package detect

import (
	"fmt"
	"slices"

	"taintobserver/timeline"
)

// Unmatched describes the config's own entries that match none of the given keys, writers and findings. Such an entry is often a typo.
func (c *Config) Unmatched(keys []string, writers []timeline.Writer, findings []Finding) []string {
	var unmatched []string
	checkKey := func(section, pattern string) {
		if !slices.ContainsFunc(keys, Pattern(pattern).Matches) {
			unmatched = append(unmatched, fmt.Sprintf("the key %q under %s matches no taint", pattern, section))
		}
	}
	for _, key := range c.ownKeys {
		checkKey("taints", key)
	}
	for _, o := range c.owners {
		if !slices.ContainsFunc(writers, func(w timeline.Writer) bool { return matchesWriter(o.Writer, w) }) {
			unmatched = append(unmatched, fmt.Sprintf("the writer %q under owners matches no writer of taints", o.Writer))
		}
		for _, key := range o.Keys {
			checkKey("owners", key)
		}
	}
	for _, rule := range c.ignores {
		if !slices.ContainsFunc(findings, func(f Finding) bool { return rule.covers(&f) }) {
			unmatched = append(unmatched, fmt.Sprintf("the ignore rule with the reason %q matches no finding", rule.Reason))
		}
	}
	return unmatched
}

// DeclaredKeys returns the keys that the catalogue or an owner entry gives to a writer.
func (c *Config) DeclaredKeys(w timeline.Writer) []Pattern {
	var keys []Pattern
	for i := range c.catalogue.entries {
		if e := &c.catalogue.entries[i]; e.removedBy(w) {
			keys = append(keys, Pattern(e.Key))
		}
	}
	for _, o := range c.owners {
		for _, key := range o.Keys {
			if matchesWriter(o.Writer, w) {
				keys = append(keys, Pattern(key))
			}
		}
	}
	return keys
}
