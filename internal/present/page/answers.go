package page

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"taintobserver/internal/ask"
	"taintobserver/internal/present/report"
	"taintobserver/internal/replay"
)

const (
	// mostAnswers bounds the pods whose answer is in the file, since one answer can read every node. The page offers the command for the rest.
	mostAnswers     = 1000
	answersPerBlock = 100
)

// podEntry says which block holds the answer about a pod, if any does.
type podEntry struct {
	ask.PodName
	Block string `json:"block,omitempty"`
}

type podAnswer struct {
	ask.PodName
	Why *ask.Why `json:"why"`
}

// packPods lists every pod, and answers first for those that a finding names.
func packPods(ctx context.Context, result *replay.Result) ([]block, error) {
	named := map[ask.PodName]int{}
	for i := range result.Report.Findings {
		f := &result.Report.Findings[i]
		pods := []string{f.Workload}
		if f.Harm != nil {
			pods = slices.Concat(pods, f.Harm.Bound, f.Harm.Evicted)
		}
		for _, pod := range pods {
			named[ask.PodName{Cluster: f.Cluster, Pod: pod}] = 1
		}
	}
	entries, archives := []podEntry{}, map[string]*ask.Archive{}
	for _, log := range result.Logs {
		archives[log.Name] = ask.FromReplay(result, log.Name)
		for _, pod := range archives[log.Name].Pods("", math.MaxInt).Pods {
			entries = append(entries, podEntry{PodName: pod})
		}
	}
	slices.SortStableFunc(entries, func(a, b podEntry) int { return cmp.Compare(named[b.PodName], named[a.PodName]) })

	var blocks []block
	for group := range slices.Chunk(entries[:min(len(entries), mostAnswers)], answersPerBlock) {
		id, answers := fmt.Sprint("answers-", len(blocks)), make([]podAnswer, len(group))
		for i := range group {
			pod := &group[i]
			pod.Block, answers[i] = id, podAnswer{pod.PodName, answer(archives[pod.Cluster].WhyPod(ctx, pod.Pod))}
		}
		packed, err := pack(id, answers)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, packed)
	}
	list, err := pack("pods", entries)
	return append(blocks, list), err
}

// answer is nil where the log cannot give one. It leaves out the coverage, which the page has once.
func answer(why ask.Why, err error) *ask.Why {
	if err != nil {
		return nil
	}
	why.Coverage = report.Coverage{}
	return &why
}
