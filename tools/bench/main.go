//go:build unix

// Bench measures observer replay beside the tools that an engineer would otherwise use, in one run.
//
//	go run ./tools/bench
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"text/tabwriter"
)

var (
	megabytes = flag.Int("mb", 2000, "size of the two large logs; the small one is a tenth of the node-heavy one")
	runs      = flag.Int("runs", 3, "runs of each command, of which the fastest counts")
	binary    = flag.String("binary", "", "observer to measure (default: build one)")
	keep      = flag.String("dir", "", "folder in which to keep the logs for the next run (default: a temporary one)")
	profile   = flag.String("profile", "", "write a CPU profile of replays to this file, and measure nothing")
	decode    = flag.String("decode", "", "be the encoding/json peer on this file")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if *decode != "" {
		return decodeEachLine(*decode)
	}
	if *megabytes < 10 || *runs < 1 {
		return errors.New("-mb must be at least 10, and -runs at least 1")
	}
	dir := *keep
	if dir == "" {
		if dir, err = os.MkdirTemp("", "observer-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	logs, err := generate(ctx, dir, *megabytes)
	if err != nil {
		return err
	}
	if *profile != "" {
		// The large logs are repeated, since one pass gives the compiler too few samples.
		return writeProfile(ctx, *profile, logs.typical, logs.typical, logs.large, logs.large, logs.large, logs.gzipped, logs.eks, logs.aks)
	}
	observer := *binary
	if observer == "" {
		observer = filepath.Join(dir, "observer")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", observer, "./cmd/observer").CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, out)
		}
	}
	return compare(ctx, observer, logs)
}

func compare(ctx context.Context, observer string, logs logSet) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var all []*measurement
	add := func(name, log string, command ...string) *measurement {
		all = append(all, &measurement{name: name, log: log, command: append(command, log)})
		return all[len(all)-1]
	}
	replay := func(name, log string) *measurement {
		return add("replay, "+name, log, observer, "replay", "--output", "json")
	}
	var (
		typical     = replay("typical mix", logs.typical)
		grepTypical = add("grep, typical mix", logs.typical, "grep", "-cF", `"resource":"nodes"`)
		large       = replay("node-heavy mix", logs.large)
		grep        = add("grep, node-heavy mix", logs.large, "grep", "-cF", `"resource":"nodes"`)
		small       = replay("small log", logs.small)
		jq          = add("jq, small log", logs.small, "jq", "-c", `select(.objectRef.resource=="nodes")`)
		plain       = add("encoding/json, small log", logs.small, self, "-decode")
		gzipped     = replay("gzipped small log", logs.gzipped)
		gunzip      = add("gzip -dc, gzipped small log", logs.gzipped, "gzip", "-dc")
		eks         = replay("EKS filter-log-events", logs.eks)
		aks         = replay("AKS Event Hubs", logs.aks)
		few         = replay("one node, 10,000 writes", logs.fewWrites)
		many        = replay("one node, 100,000 writes", logs.manyWrites)
	)
	// Taking turns spreads a busy moment of the machine over all commands.
	for round := range *runs {
		fmt.Fprintf(os.Stderr, "run %d of %d\n", round+1, *runs)
		for _, m := range all {
			if err := m.run(ctx); err != nil {
				return err
			}
		}
	}

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "%s/%s, %d cores, %s\n\n", runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), runtime.Version())
	fmt.Fprintln(out, "Command\tMB\tSeconds\tCPU seconds\tMB/s")
	for _, m := range all {
		fmt.Fprintf(out, "%s\t%.0f\t%.3f\t%.3f\t%.0f\n", m.name, m.megabytes, m.seconds, m.cpuSeconds, m.rate())
	}
	fmt.Fprintln(out, "\nMeasure\tResult\tTarget")
	target := func(name string, result float64, relation string, bound float64) {
		verdict := "MISSED"
		if relation == "at least" && result >= bound || relation == "at most" && result <= bound {
			verdict = "met"
		}
		fmt.Fprintf(out, "%s\t%.2f\t%s %g\t%s\n", name, result, relation, bound, verdict)
	}
	target("times faster than jq", jq.seconds/small.seconds, "at least", 25)
	target("times faster than encoding/json", plain.seconds/small.seconds, "at least", 8)
	target("typical mix, times grep's time", typical.seconds/grepTypical.seconds, "at most", 1.5)
	target("node-heavy mix, times grep's time", large.seconds/grep.seconds, "at most", 4)
	target("times faster than gzip -dc", gunzip.seconds/gzipped.seconds, "at least", 1)
	target("EKS, times slower per byte", small.rate()/eks.rate(), "at most", 3)
	target("AKS, times slower per byte", small.rate()/aks.rate(), "at most", 3)
	target("peak MB on the typical mix", typical.peakMegabytes, "at most", 250)
	target("peak MB on the node-heavy mix", large.peakMegabytes, "at most", 250)
	target("time for ten times the input", large.seconds/small.seconds*10*small.megabytes/large.megabytes, "at most", 12)
	target("time for ten times one node's writes", many.seconds/few.seconds, "at most", 12)
	return out.Flush()
}
