package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"taintobserver/internal/present/report"
	"taintobserver/internal/present/termtext"
	"taintobserver/internal/replay"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func addChoice(cmd *cobra.Command, name, shorthand, fallback, usage string, allowed ...string) *choice {
	c := &choice{fallback, allowed}
	cmd.Flags().VarP(c, name, shorthand, usage)
	completeWith(cmd, name, allowed)
	return c
}

func completeWith(cmd *cobra.Command, flag string, words []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("want one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

const (
	formatText     = "text"
	formatJSON     = "json"
	formatMarkdown = "markdown"
)

func addOutputFlag(cmd *cobra.Command, more ...string) *choice {
	return addChoice(cmd, "output", "o", formatText, "form of the output", append([]string{formatText, formatJSON}, more...)...)
}

func printJSON[T any](w io.Writer, document T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// printReport writes one finding to a line, so that a large report is never held as text, and grep works on it.
func printReport(w io.Writer, r report.Report) error {
	const perCore = 256
	out := bufio.NewWriter(w)
	out.WriteString(`{"findings": [`)
	parts := make([]bytes.Buffer, runtime.GOMAXPROCS(0))
	for start := 0; start < len(r.Findings); start += perCore * len(parts) {
		var encoders errgroup.Group
		for core := range parts {
			encoders.Go(func() (err error) {
				part, first := &parts[core], start+core*perCore
				for i := first; i < min(first+perCore, len(r.Findings)) && err == nil; i++ {
					if i > 0 {
						part.WriteByte(',')
					}
					part.WriteByte('\n')
					err = appendJSON(part, &r.Findings[i])
				}
				return err
			})
		}
		if err := encoders.Wait(); err != nil {
			return err
		}
		for core := range parts {
			out.Write(parts[core].Bytes())
			parts[core].Reset()
		}
	}
	var coverage bytes.Buffer
	if err := appendJSON(&coverage, r.Coverage); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n],\n\"coverage\": %s}\n", coverage.Bytes())
	return out.Flush()
}

// appendJSON adds no line feed.
func appendJSON[T any](to *bytes.Buffer, value T) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	to.Truncate(to.Len() - 1)
	return nil
}

// warn writes to standard error, which keeps JSON on standard output alone.
func warn(cmd *cobra.Command, message string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "observer:", termtext.Block(message))
}

func warnAll(cmd *cobra.Command, messages []string) {
	for _, message := range messages {
		warn(cmd, termtext.Line(message))
	}
}

// warnOfCoverage is for outputs that have no place for warnings, or that nobody reads.
func warnOfCoverage(cmd *cobra.Command, warnings []report.Warning) {
	for _, w := range warnings {
		warn(cmd, termtext.Line(w.Text))
	}
}

// refuseOverwrite keeps a slip of the arguments from destroying an audit log.
func refuseOverwrite(output string, inputs []string) error {
	target, err := os.Stat(output)
	// A path that is wrong is reported when it is read.
	paths, _ := replay.ParsePaths(inputs)
	for _, input := range paths {
		if source, inputErr := os.Stat(input.Path); err == nil && inputErr == nil && os.SameFile(source, target) {
			return fmt.Errorf("%s is an input; name another file to write", output)
		}
	}
	return nil
}
