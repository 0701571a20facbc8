package main

import (
	"errors"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"taintobserver/internal/ask"
)

// filterFlags narrow what a command shows. Each command adds those that it takes.
type filterFlags struct {
	nodes, taints, writers []string
	since, until           moment
}

func (f *filterFlags) addNode(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.nodes, "node", nil, "show only the node `NAME`; may be repeated")
}

func (f *filterFlags) addTaint(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.taints, "taint", nil, "show only this taint `KEY`, KEY:EFFECT or cordon; * stands for any text; may be repeated")
}

func (f *filterFlags) addWriter(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.writers, "writer", nil, "show only this `WRITER`: its name, user or program; * stands for any text; may be repeated")
}

// addTimes must come before the input flags, which otherwise add a --since of their own.
func (f *filterFlags) addTimes(cmd *cobra.Command) {
	cmd.Flags().Var(&f.since, "since", "show only from this time on: RFC 3339, a UTC date and time, or a span such as 2h or 7d before the log's end")
	cmd.Flags().Var(&f.until, "until", "show only up to this time, written like --since")
}

func (f *filterFlags) check() error {
	if !f.since.at.IsZero() && f.until.at.Before(f.since.at) && !f.until.at.IsZero() || f.since.ago > 0 && f.until.ago > f.since.ago {
		return errors.New("--until is before --since")
	}
	return nil
}

func (f *filterFlags) untimed() ask.Filter {
	return ask.Filter{Nodes: f.nodes, Taints: f.taints, Writers: f.writers}
}

// endingAt counts spans back from the log's end.
func (f *filterFlags) endingAt(end time.Time) ask.Filter {
	filter := f.untimed()
	filter.Since, filter.Until = f.since.resolve(end), f.until.resolve(end)
	return filter
}

// query leaves out what was not given, since a route refuses a parameter that it does not take.
func (f *filterFlags) query(cluster string) url.Values {
	query := url.Values{"node": f.nodes, "taint": f.taints, "writer": f.writers}
	for name, value := range map[string]string{"cluster": cluster, "since": f.since.parameter(), "until": f.until.parameter()} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}
