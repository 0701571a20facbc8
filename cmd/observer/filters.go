package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"taintobserver/detect"
	"taintobserver/internal/present/report"
	"taintobserver/internal/replay"
)

type filterFlags struct {
	nodes, kinds  []string
	since, until  moment
	minConfidence *choice
}

func addFilterFlags(cmd *cobra.Command) *filterFlags {
	f := &filterFlags{}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.nodes, "node", nil, "show only the node `NAME`; may be repeated")
	flags.StringSliceVar(&f.kinds, "kind", nil, "show only this `KIND`: "+strings.Join(kindNames(), ", "))
	completeWith(cmd, "kind", kindNames())
	flags.Var(&f.since, "since", "show findings from this time on: RFC 3339, a UTC date and time, or a span such as 2h before the log's end")
	flags.Var(&f.until, "until", "show findings up to this time, written like --since")
	f.minConfidence = addChoice(cmd, "min-confidence", "", string(detect.Low), "hide findings below this confidence", string(detect.Low), string(detect.Medium), string(detect.High))
	return f
}

func kindNames() []string {
	var names []string
	for _, kind := range detect.Kinds() {
		names = append(names, string(kind))
	}
	return names
}

func (f *filterFlags) check() error {
	for _, kind := range f.kinds {
		if !slices.Contains(kindNames(), kind) {
			return fmt.Errorf("unknown kind %q: want one of %s", kind, strings.Join(kindNames(), ", "))
		}
	}
	if !f.since.at.IsZero() && !f.until.at.IsZero() && f.until.at.Before(f.since.at) {
		return errors.New("--until is before --since")
	}
	return nil
}

// apply returns the result with only the findings that are to be shown.
func (f *filterFlags) apply(cmd *cobra.Command, result *replay.Result) *replay.Result {
	end := result.Report.Coverage.To
	filter := report.Filter{Nodes: f.nodes, Since: f.since.resolve(end), Until: f.until.resolve(end), MinConfidence: detect.Confidence(f.minConfidence.value)}
	for _, kind := range f.kinds {
		filter.Kinds = append(filter.Kinds, detect.Kind(kind))
	}
	for _, node := range f.nodes {
		if len(result.ClustersWith(node)) == 0 {
			warn(cmd, unknownNode(result, node).Error())
		}
	}
	hidden := func(finding detect.Finding) bool { return !filter.Match(&finding) }
	shown := *result
	if slices.ContainsFunc(result.Report.Findings, hidden) {
		shown.Report.Findings = slices.DeleteFunc(slices.Clone(result.Report.Findings), hidden)
	}
	return &shown
}

// moment is a flag that takes a time, or a span back from the end of the log.
type moment struct {
	text string
	at   time.Time
	ago  time.Duration
}

func (m *moment) String() string { return m.text }
func (m *moment) Type() string   { return "TIME" }

func (m *moment) Set(text string) error {
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		*m = moment{text: text, ago: ago}
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			*m = moment{text: text, at: at}
			return nil
		}
	}
	return errors.New("want a time such as 2026-03-01T14:00:00Z or \"2026-03-01 14:00\", or a span such as 90m")
}

func (m *moment) resolve(end time.Time) time.Time {
	if m.ago > 0 {
		return end.Add(-m.ago)
	}
	return m.at
}
