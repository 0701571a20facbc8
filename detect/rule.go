package detect

import (
	"cmp"
	"slices"
)

// rules run in this order, so each comes after those that it builds on.
var rules = []Rule{
	lostUpdateRule,
	duplicateTaintRule,
	refusedTaintRule,
	orphanedTaintRule,
	bootstrapDeadlockRule,
	schedulingGapRule,
	taintFightRule,
	missingTaintRule,
	taintEvictionRule,
	earlyReleaseRule,
}

// Rule is one kind of finding, and all that policies, alerts and the page need to know of it.
type Rule struct {
	Kind  Kind   `json:"kind"`
	Title string `json:"title"`
	// Help says in one sentence what went wrong.
	Help string `json:"help"`
	// StaysOpen marks a state that lasts until it is put right, as against something that happened.
	StaysOpen bool `json:"staysOpen"`
	// EndsQuiet marks a finding that counts an episode. It is resolved when nothing more happens, so it is over and not mended.
	EndsQuiet bool `json:"endsQuiet"`
	// Needs is what the audit policy must log, or the rule finds nothing. Every rule also needs the node's writes.
	Needs []Need `json:"needs"`
	// BuildsOn lists the kinds whose findings the rule reads.
	BuildsOn []Kind `json:"buildsOn"`

	find func(*judge)
	// alertsFrom is the least severity that alerts, if that is above Warning.
	alertsFrom Severity
	// warns picks the findings at medium confidence that deserve a warning.
	warns func(*Finding) bool
}

// Need is a part of the audit log.
type Need string

// The needs.
const (
	NeedsNodeBodies     Need = "node-bodies"
	NeedsNodeStatus     Need = "node-status"
	NeedsBindings       Need = "bindings"
	NeedsPodDeletions   Need = "pod-deletions"
	NeedsWorkloadBodies Need = "workload-bodies"
)

// Rules lists every rule, in the order in which they run.
func Rules() []Rule { return slices.Clone(rules) }

// Kinds lists every kind of finding.
func Kinds() []Kind {
	kinds := make([]Kind, len(rules))
	for i, rule := range rules {
		kinds[i] = rule.Kind
	}
	return kinds
}

// Rule returns the rule of a kind. For one that only a later release knows, the title is the kind itself.
func (k Kind) Rule() Rule {
	for _, rule := range rules {
		if rule.Kind == k {
			return rule
		}
	}
	return Rule{Kind: k, Title: string(k)}
}

// Alerts reports whether a finding is sure enough and harmful enough to raise its kind's alert.
func (f *Finding) Alerts() bool {
	return f.Confidence == High && f.Severity.Rank() >= cmp.Or(f.Kind.Rule().alertsFrom, Warning).Rank()
}

// MayWarn reports whether Finding.Warns can be true for the rule.
func (r Rule) MayWarn() bool { return r.warns != nil }

// Warns reports whether a finding is only at medium confidence, and still deserves a warning alert.
func (f *Finding) Warns() bool {
	warns := f.Kind.Rule().warns
	return f.Confidence == Medium && f.Severity != Info && warns != nil && warns(f)
}

func always(*Finding) bool { return true }
