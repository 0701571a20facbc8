package live

import (
	"maps"
	"slices"
	"time"

	"taintobserver/ingest"
	"taintobserver/store"
)

// snapshot is what the loop last knew, for other goroutines to read.
type snapshot struct {
	view    *view
	excused time.Time
	judged  time.Time
	err     error
}

// Status is the state of the stream, as one replica sees it.
type Status struct {
	Replica string    `json:"replica"`
	Started time.Time `json:"started"`
	Now     time.Time `json:"now"`
	// LastRound is when a round of judging last ended well, and Error why the latest did not.
	LastRound time.Time `json:"lastRound,omitzero"`
	Error     string    `json:"error,omitempty"`
	// Hold is the queue or replica that is furthest behind, if any is.
	Hold     *Hold           `json:"hold,omitempty"`
	Replicas []ReplicaStatus `json:"replicas"`
	// Clusters are those that were once seen, and those that the configuration expects, by name.
	Clusters []ClusterStatus `json:"clusters"`
	// Problems are the last few records that this replica could not read.
	Problems []ingest.Problem `json:"problems,omitempty"`
}

// ReplicaStatus is a replica that is still waited for.
type ReplicaStatus struct {
	ID       string          `json:"id"`
	Seen     time.Time       `json:"seen"`
	Backlogs []store.Backlog `json:"backlogs,omitempty"`
}

// ClusterStatus is the state of one cluster's stream.
type ClusterStatus struct {
	Name          string        `json:"name"`
	Judge         string        `json:"judge,omitempty"`
	SettleSeconds float64       `json:"settleSeconds"`
	Counts        ingest.Counts `json:"counts"`
	// Own is this replica's share of Counts.
	Own     ingest.Counts  `json:"-"`
	Heard   time.Time      `json:"heard,omitzero"`
	Senders []SenderStatus `json:"senders,omitempty"`
	// Summary is the judge's record. Its name is empty if the cluster has not been judged.
	Summary store.Cluster `json:"summary,omitzero"`
}

// SenderStatus is a sender, and whether the watermark waits for it.
type SenderStatus struct {
	store.Sender
	LetGo bool `json:"letGo,omitempty"`
}

// Stalled reports whether a queue or a replica has held judging for longer than is usual.
func (s *Status) Stalled() bool {
	return s.Hold != nil && (s.Hold.Problem != "" || s.Now.Sub(later(s.Hold.CaughtUp, s.Started)) > 30*time.Second)
}

// Silent reports whether a cluster has sent nothing for five minutes beyond its settle time, or never has. One that was only backfilled is not expected to.
func (c *ClusterStatus) Silent(now time.Time) bool {
	if c.Heard.IsZero() {
		return c.Counts.Events == c.Counts.Future
	}
	return now.Sub(c.Heard).Seconds() > 300+c.SettleSeconds
}

// Status works without the store. Any records that are given fill in the summaries.
func (e *Engine) Status(records ...store.Cluster) Status {
	last, own := e.snapshot.Load(), e.intake.report()
	v := last.view
	status := Status{
		Replica: own.ID, Started: own.Started, Now: own.Seen, LastRound: last.judged,
		Replicas: v.replicas, Problems: e.intake.recentProblems(),
	}
	if last.err != nil {
		status.Error = last.err.Error()
	}
	if v.hold.Replica != "" {
		status.Hold = &v.hold
	}

	// This replica's own share is taken afresh, since the loop may be busy or the store away.
	clusters := map[string]*ClusterStatus{}
	cluster := func(name string) *ClusterStatus {
		if clusters[name] == nil {
			clusters[name] = &ClusterStatus{
				Name: name, Judge: v.judgeOf(name), SettleSeconds: e.settle(name).Seconds(),
				Own: own.Counts[name], Counts: v.countedElsewhere[name].Plus(own.Counts[name]),
			}
		}
		return clusters[name]
	}
	for name := range v.counts {
		cluster(name)
	}
	for name := range own.Counts {
		cluster(name)
	}
	for name := range e.Config().Clusters {
		cluster(name)
	}
	for _, record := range records {
		cluster(record.Name).Summary = record
	}
	senders := maps.Clone(v.elsewhere)
	for _, s := range own.Senders {
		senders[s.Cluster] = mergeSender(senders[s.Cluster], s)
	}
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		c, rule := clusters[name], silence{e.settle(name), e.opts.SenderTimeout, last.excused}
		for _, s := range senders[name] {
			c.Heard = later(c.Heard, s.Heard)
			c.Senders = append(c.Senders, SenderStatus{s, rule.letGo(s, status.Now)})
		}
		status.Clusters = append(status.Clusters, *c)
	}
	return status
}
