package page

import (
	"cmp"
	"context"
	"fmt"

	"taintobserver/internal/ask"
	"taintobserver/internal/replay"
)

// answersPerBlock is how many answers the browser unpacks to show one.
const answersPerBlock = 500

// subject is a node or a pod, and the place of the answer of "why" about it.
type subject struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node,omitempty"`
	Pod     string `json:"pod,omitempty"`
	Block   string `json:"block"`
	Index   int    `json:"index"`
}

// packAnswers returns the answers about every node and pod, and the block "subjects", which lists them.
func packAnswers(ctx context.Context, result *replay.Result) ([]block, error) {
	var (
		blocks  []block
		answers []ask.Why
		packErr error
	)
	subjects := []subject{}
	id := func() string { return fmt.Sprint("answers-", len(blocks)) }
	flush := func() {
		packed, err := pack(id(), answers)
		blocks, answers, packErr = append(blocks, packed), answers[:0], cmp.Or(packErr, err)
	}
	err := ask.FromReplay(result, "").AllAnswers(ctx, func(s ask.Subject, why ask.Why) {
		subjects = append(subjects, subject{s.Cluster, s.Node, s.Pod, id(), len(answers)})
		if answers = append(answers, why); len(answers) == answersPerBlock {
			flush()
		}
	})
	flush()
	list, listErr := pack("subjects", subjects)
	return append(blocks, list), cmp.Or(err, packErr, listErr)
}
