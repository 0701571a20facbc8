package alerting

import (
	"context"
	"encoding/json"
	"time"

	"taintobserver/detect"
	"taintobserver/store"
	"taintobserver/timeline"
)

// KindAck is the kind of the fact that records an acknowledgement, or its undoing. It has no node.
const KindAck timeline.Kind = "ack"

// Ack is the note of such a fact.
type Ack struct {
	Finding string `json:"finding"`
	Node    string `json:"node"`
	// Given is nil where the acknowledgement was undone.
	Given *detect.Acknowledgement `json:"given,omitempty"`
}

// Acknowledge gives a finding an acknowledgement or, with nil, takes it away. The finding must have its Cited.
//
// Saving the finding shows the change at once. But the cluster's judge, on any replica, may be saving
// it too. So the change is first stored as a fact, from which the judge puts the finding right.
func Acknowledge(ctx context.Context, s store.Store, f *store.Finding, given *detect.Acknowledgement, now time.Time) error {
	note, err := json.Marshal(Ack{f.ID, f.Node, given})
	if err != nil {
		return err
	}
	fact := &timeline.Fact{Kind: KindAck, Cluster: f.Cluster, AuditID: f.ID, Received: now, Completed: now, Note: string(note)}
	if err := s.Append(ctx, store.Batch{Facts: []*timeline.Fact{fact}}); err != nil {
		return err
	}
	f.Acknowledged = given
	return s.Save(ctx, store.Verdicts{Findings: []store.Finding{*f}})
}

// AckOf reads the note of a KindAck fact.
func AckOf(f *timeline.Fact) (ack Ack, ok bool) {
	ok = f.Kind == KindAck && json.Unmarshal([]byte(f.Note), &ack) == nil
	return ack, ok
}
