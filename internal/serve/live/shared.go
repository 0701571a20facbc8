package live

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"taintobserver/detect"
	"taintobserver/store"
	"taintobserver/timeline"
)

// sharedFacts feeds a cluster's context with the facts that name no node. It
// carries the latest spec of each living workload and rule past retention.
type sharedFacts struct {
	// unread is where new facts begin, in log time and by arrival. It is nil if there are none.
	unread   *store.Change
	latest   map[string]*timeline.Fact
	gaps     map[timeline.FactID]bool
	newGap   bool
	unsaved  bool
	revision store.Revision
}

func (s *sharedFacts) note(c store.Change) {
	if s.unread != nil {
		c.From, c.Arrived = earlier(c.From, s.unread.From), earlier(c.Arrived, s.unread.Arrived)
	}
	s.unread = &c
}

func (s *sharedFacts) carry(context *detect.Cluster, record *store.Node) {
	s.revision = record.Revision
	for _, f := range record.Carried {
		s.observe(context, f)
	}
}

// load reads all that is stored. Of what was judged long ago, the context gets only each object's last spec.
func (s *sharedFacts) load(ctx context.Context, j *judge, unjudged time.Time) error {
	var old sharedFacts
	err := j.opts.Store.Facts(ctx, store.FactQuery{Cluster: j.record.Name, Nodes: []string{""}}, func(f store.Fact) error {
		if f.Kind == timeline.KindGap || !f.Arrived.Before(unjudged) || j.record.Watermark.Sub(f.Completed) < window {
			s.observe(j.context, f.Fact)
		} else {
			old.remember(f.Fact)
		}
		return nil
	})
	for _, f := range old.latest {
		s.observe(j.context, f)
	}
	return err
}

func (s *sharedFacts) update(ctx context.Context, j *judge) error {
	if s.unread == nil {
		return nil
	}
	query := store.FactQuery{Cluster: j.record.Name, Nodes: []string{""}, After: s.unread.From.Add(-time.Microsecond), ArrivedSince: s.unread.Arrived}
	err := j.opts.Store.Facts(ctx, query, func(f store.Fact) error {
		s.observe(j.context, f.Fact)
		return nil
	})
	if err == nil {
		s.unread = nil
	}
	return err
}

func (s *sharedFacts) observe(context *detect.Cluster, f *timeline.Fact) {
	context.Observe(f)
	s.remember(f)
}

func (s *sharedFacts) remember(f *timeline.Fact) {
	if s.latest == nil {
		s.latest, s.gaps = map[string]*timeline.Fact{}, map[timeline.FactID]bool{}
	}
	var key string
	switch {
	case f.Kind == timeline.KindGap:
		s.newGap = s.newGap || !s.gaps[f.ID()]
		s.gaps[f.ID()] = true
		return
	case f.Workload != nil:
		key = strings.Join([]string{f.Workload.Kind, f.Workload.Namespace, f.Workload.Name}, "/")
	case f.Rule != nil:
		key = f.Rule.Name
	default:
		return
	}
	if old := s.latest[key]; old == nil || f.Completed.After(old.Completed) {
		s.latest[key], s.unsaved = f, true
	}
}

func (s *sharedFacts) save(ctx context.Context, j *judge) error {
	if len(s.latest) == 0 || !s.unsaved {
		return nil
	}
	maps.DeleteFunc(s.latest, func(_ string, f *timeline.Fact) bool {
		deleted := f.Workload != nil && f.Workload.Deleted || f.Rule != nil && f.Rule.Deleted
		return deleted && j.record.Watermark.Sub(f.Completed) > window
	})
	s.revision = max(s.revision, j.revision(0))
	record := store.Node{Cluster: j.record.Name, Revision: s.revision, Carried: slices.Collect(maps.Values(s.latest))}
	err := j.opts.Store.Save(ctx, store.Verdicts{Nodes: []store.Node{record}})
	s.unsaved = err != nil
	return err
}
