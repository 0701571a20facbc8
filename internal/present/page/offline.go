package page

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"taintobserver/detect"
	"taintobserver/internal/present/phrase"
	"taintobserver/internal/present/report"
	"taintobserver/internal/replay"
)

// nodesPerBlock is how many timelines the browser unpacks to show one.
const nodesPerBlock = 100

// block is JSON, compressed and in base64, so that no text from a log meets the HTML parser.
type block struct{ ID, Data string }

// contents is the block that the page opens with.
type contents struct {
	Report  report.Report        `json:"report"`
	Writers []detect.WriterStats `json:"writers"`
	Nodes   []nodeEntry          `json:"nodes"`
}

// nodeEntry says which block holds a node's timeline.
type nodeEntry struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node"`
	Block   string `json:"block"`
}

// Write writes one HTML file that needs nothing else. It holds the findings in
// result.Report, the writers, and the timeline of every node.
func Write(w io.Writer, result *replay.Result) error {
	blocks, err := packResult(result)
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

func packResult(result *replay.Result) ([]block, error) {
	nodes := []nodeEntry{}
	for _, log := range result.Logs {
		for _, node := range log.Nodes() {
			nodes = append(nodes, nodeEntry{log.Name, node, fmt.Sprint("timelines-", len(nodes)/nodesPerBlock)})
		}
	}
	groups := slices.Collect(slices.Chunk(nodes, nodesPerBlock))
	blocks := make([]block, len(groups)+1)
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	var found atomic.Int64
	for i, group := range groups {
		work.Go(func() (err error) {
			timelines := make([]report.Timeline, len(group))
			for j, n := range group {
				timelines[j] = result.Timeline(n.Cluster, n.Node)
				found.Add(int64(len(timelines[j].Findings)))
				timelines[j].Findings = nil // The page takes them from the report.
			}
			blocks[i+1], err = pack(group[0].Block, timelines)
			return err
		})
	}
	err := work.Wait()
	if err == nil {
		blocks[0], err = pack("contents", contents{noteFilters(result.Report, int(found.Load())), result.Writers, nodes})
	}
	return blocks, err
}

// noteFilters keeps a filtered report from reading as an all-clear to whoever is sent it.
func noteFilters(r report.Report, found int) report.Report {
	if hidden := found - len(r.Findings); hidden > 0 {
		note := report.Warning{Code: "filtered", Text: "Filters left " + phrase.Count(hidden, "finding") + " out of this report."}
		r.Coverage.Warnings = append([]report.Warning{note}, r.Coverage.Warnings...)
	}
	return r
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
