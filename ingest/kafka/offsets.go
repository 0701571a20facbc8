package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
)

// position is how far a partition has been read.
type position struct {
	// next is the offset to read next, or negative if the group has none.
	next int64
	// latest is the latest log time before it. It is committed as the offset's
	// metadata, so that whoever finds the next messages gone knows when the gap began.
	latest time.Time
}

func (s *Source) committed(ctx context.Context, partitions []int) (map[int]position, error) {
	response, err := s.client.OffsetFetch(ctx, &kafkago.OffsetFetchRequest{
		GroupID: s.config.Group,
		Topics:  map[string][]int{s.config.Topic: partitions},
	})
	if err != nil {
		return nil, err
	}
	positions := map[int]position{}
	for _, partition := range partitions {
		positions[partition] = position{next: -1}
	}
	if errors.Is(response.Error, kafkago.GroupIdNotFound) { // nobody has joined it yet
		return positions, nil
	}
	if response.Error != nil {
		return nil, response.Error
	}
	for _, p := range response.Topics[s.config.Topic] {
		if p.Error != nil {
			return nil, fmt.Errorf("partition %d: %w", p.Partition, p.Error)
		}
		latest, _ := time.Parse(time.RFC3339Nano, p.Metadata) // an offset that was reset by hand has none
		positions[p.Partition] = position{p.CommittedOffset, latest}
	}
	return positions, nil
}

func (s *Source) commit(ctx context.Context, generation *kafkago.Generation, positions map[int]position) error {
	var commits []kafkago.OffsetCommit
	for partition, at := range positions {
		commits = append(commits, kafkago.OffsetCommit{Partition: partition, Offset: at.next, Metadata: at.latest.Format(time.RFC3339Nano)})
	}
	response, err := s.client.OffsetCommit(ctx, &kafkago.OffsetCommitRequest{
		GroupID: s.config.Group, GenerationID: int(generation.ID), MemberID: generation.MemberID,
		Topics: map[string][]kafkago.OffsetCommit{s.config.Topic: commits},
	})
	if err != nil {
		return err
	}
	for _, p := range response.Topics[s.config.Topic] {
		if p.Error != nil {
			return fmt.Errorf("partition %d: %w", p.Partition, p.Error)
		}
	}
	return nil
}

func (s *Source) partitions(ctx context.Context) ([]int, error) {
	metadata, err := s.client.Metadata(ctx, &kafkago.MetadataRequest{Topics: []string{s.config.Topic}})
	if err != nil {
		return nil, err
	}
	var ids []int
	for _, topic := range metadata.Topics {
		if topic.Error != nil {
			return nil, topic.Error
		}
		for _, p := range topic.Partitions {
			ids = append(ids, p.ID)
		}
	}
	if len(ids) == 0 {
		return nil, kafkago.UnknownTopicOrPartition
	}
	return ids, nil
}

// listOffsets returns the kafkago.FirstOffset or the kafkago.LastOffset of the partitions.
func (s *Source) listOffsets(ctx context.Context, which int64, partitions ...int) (offsets, error) {
	var requests []kafkago.OffsetRequest
	for _, partition := range partitions {
		requests = append(requests, kafkago.OffsetRequest{Partition: partition, Timestamp: which})
	}
	response, err := s.client.ListOffsets(ctx, &kafkago.ListOffsetsRequest{Topics: map[string][]kafkago.OffsetRequest{s.config.Topic: requests}})
	if err != nil {
		return nil, err
	}
	found := offsets{}
	for _, p := range response.Topics[s.config.Topic] {
		if p.Error != nil {
			return nil, fmt.Errorf("partition %d: %w", p.Partition, p.Error)
		}
		found[p.Partition] = max(p.FirstOffset, p.LastOffset) // the one that was not asked for is -1
	}
	return found, nil
}

// checkAccess asks for all that reading needs. Only a fetch shows whether a user who may see the topic may read it.
func (s *Source) checkAccess(ctx context.Context) error {
	end, _, err := s.readOffsets(ctx)
	if err != nil {
		return err
	}
	response, err := s.client.Fetch(ctx, &kafkago.FetchRequest{Topic: s.config.Topic, Offset: end.ends[0], MaxBytes: 1, MaxWait: time.Millisecond})
	if err == nil && errors.Is(response.Error, kafkago.TopicAuthorizationFailed) {
		return response.Error
	}
	return nil // a partition's reader retries any other fault
}
