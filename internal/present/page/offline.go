package page

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"runtime"
	"slices"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"taintobserver/detect"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/report"
	"taintobserver/internal/repair"
	"taintobserver/internal/replay"
)

// nodesPerBlock is how many timelines the browser unpacks to show one.
const nodesPerBlock = 100

// block is JSON, compressed and in base64, so that no text from a log meets the HTML parser.
type block struct{ ID, Data string }

// Inputs are the arguments that a report's findings depend on. The commands that the page offers repeat them.
type Inputs struct {
	Paths     []string `json:"paths"`
	Cluster   string   `json:"cluster"`
	Config    string   `json:"config"`
	Snapshots []string `json:"snapshots"`
	Since     string   `json:"since"`
}

// contents is the block that the page opens with.
type contents struct {
	Report report.Report `json:"report"`
	// Hidden are the findings that filters left out of Report. A node's view still shows them.
	Hidden   []detect.Finding         `json:"hidden"`
	Clusters []report.ClusterWarnings `json:"clusters"`
	Repairs  []repair.Repair          `json:"repairs"`
	Writers  []detect.WriterStats     `json:"writers"`
	Nodes    []nodeEntry              `json:"nodes"`
	Inputs   Inputs                   `json:"inputs"`
}

// nodeEntry says which block holds a node's timeline.
type nodeEntry struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node"`
	Block   string `json:"block"`
}

// Write writes one HTML file that needs nothing else. It lists the findings in
// result.Report, and holds all that is known of every node.
func Write(ctx context.Context, w io.Writer, result *replay.Result, inputs Inputs) error {
	blocks, err := packResult(ctx, result, inputs)
	if err != nil {
		return err
	}
	js, css := script(), style()
	return shell.Execute(w, shellData{
		Policy: fmt.Sprintf("%s; script-src '%s'; style-src '%s'", lockdown, digest(js), digest(css)),
		Script: template.JS(js),
		Style:  template.CSS(css),
		Blocks: blocks,
	})
}

func packResult(ctx context.Context, result *replay.Result, inputs Inputs) ([]block, error) {
	c := contents{Report: result.Report, Clusters: []report.ClusterWarnings{}, Repairs: append([]repair.Repair{}, result.Repairs...),
		Writers: result.Writers, Nodes: []nodeEntry{}, Inputs: inputs}
	for _, log := range result.Logs {
		own := result.Report.Coverage
		if len(result.Logs) > 1 {
			own = report.NewCoverage(map[string]report.Counts{log.Name: own.Clusters[log.Name]}, nil)
		}
		c.Clusters = append(c.Clusters, report.ClusterWarnings{Name: log.Name, Warnings: own.Warnings})
		for _, node := range log.Nodes() {
			c.Nodes = append(c.Nodes, nodeEntry{log.Name, node, fmt.Sprint("timelines-", len(c.Nodes)/nodesPerBlock)})
		}
	}
	blocks, hidden, err := packNodes(result, c.Nodes)
	if err != nil {
		return nil, err
	}
	if c.Hidden = hidden; len(hidden) > 0 {
		// A filtered report must not read as an all-clear to whoever is sent it.
		note := report.Warning{Code: "filtered", Text: "Filters left " + phrase.Count(len(hidden), "finding") + " out of this report's lists. A node's own view shows all of its findings."}
		c.Report.Coverage.Warnings = append([]report.Warning{note}, c.Report.Coverage.Warnings...)
	}
	answers, err := packAnswers(ctx, result)
	if err != nil {
		return nil, err
	}
	first, err := pack("contents", c)
	return slices.Concat([]block{first}, blocks, answers), err
}

// packNodes also returns the nodes' findings that the report lacks.
func packNodes(result *replay.Result, nodes []nodeEntry) ([]block, []detect.Finding, error) {
	listed := map[string]bool{}
	for i := range result.Report.Findings {
		listed[result.Report.Findings[i].ID] = true
	}
	groups := slices.Collect(slices.Chunk(nodes, nodesPerBlock))
	blocks, hidden := make([]block, len(groups)), make([][]detect.Finding, len(groups))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, group := range groups {
		work.Go(func() (err error) {
			timelines := make([]report.Timeline, len(group))
			for j, n := range group {
				timelines[j] = result.Timeline(n.Cluster, n.Node)
				hidden[i] = append(hidden[i], slices.DeleteFunc(timelines[j].Findings, func(f detect.Finding) bool { return listed[f.ID] })...)
				timelines[j].Findings = nil // The page takes them from the contents.
			}
			blocks[i], err = pack(group[0].Block, timelines)
			return err
		})
	}
	err := work.Wait()
	return blocks, slices.Concat(hidden...), err
}

func pack[T any](id string, document T) (block, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if err := json.NewEncoder(zipper).Encode(document); err != nil {
		return block{}, err
	}
	err := zipper.Close()
	// The URL alphabet has no "+", which html/template would write as five bytes.
	return block{id, base64.RawURLEncoding.EncodeToString(packed.Bytes())}, err
}
