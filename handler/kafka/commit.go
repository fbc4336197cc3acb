package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// stuckAfter is how long one record may hold back commits before that is logged.
const stuckAfter = time.Minute

// A commit is what the group stores for one partition.
type commit struct {
	at       kgo.EpochOffset
	metadata string
}

// noCommit differs from every real one.
func noCommit() commit { return commit{at: kgo.EpochOffset{Offset: -1}} }

// commitRegularly also commits at once when there are starts to save, and then often
// until they are.
func (c *connection) commitRegularly() {
	timer := time.NewTimer(c.CommitInterval)
	defer timer.Stop()
	for {
		select {
		case <-c.client.Context().Done():
			return
		case <-c.draining.Done():
			return
		case <-c.newStarts:
		case <-timer.C:
		}
		timer.Reset(c.CommitInterval)
		ctx, cancel := context.WithTimeout(c.client.Context(), requestTimeout)
		err := c.commit(ctx, c.all())
		cancel()
		c.reportStuck(time.Now())
		switch starting := len(c.where(func(p *partition) bool { return p.unsaved })) > 0; {
		case err == nil || c.draining.Err() != nil:
		case !starting:
			c.warnings.warn("could not commit, and will try again", "error", err)
		case mayPass(err):
			c.warnings.warn(startWarning, "error", err)
			timer.Reset(min(c.CommitInterval, time.Second))
		default:
			c.fail(fmt.Errorf("committing where reading starts: %w", err))
		}
	}
}

// commitLast commits until it succeeds, is refused for good, or runs out of time. No
// later commit has the partitions that are leaving.
func (c *connection) commitLast(leaving []*partition, timeout time.Duration) error {
	defer c.forget(leaving)
	ctx, cancel := context.WithTimeout(c.client.Context(), timeout)
	defer cancel()
	retriable := func(err error) bool { // A member that the group has given up on stays so.
		return !is[*kerr.Error](err) || kerr.IsRetriable(err) || errors.Is(err, kerr.RebalanceInProgress)
	}
	return c.retry(ctx, "could not commit, and will try again", retriable, func() error {
		err := c.commit(ctx, leaving)
		if suggestsDeletion(err) {
			leaving = c.withoutDeleted(ctx, leaving)
		}
		return err
	})
}

// commit commits those of partitions that have changed, and are still the member's.
func (c *connection) commit(ctx context.Context, partitions []*partition) error {
	c.committing.Lock()
	defer c.committing.Unlock()
	for {
		commits := c.uncommitted(partitions)
		err := c.send(ctx, commits)
		if c.metadataLimit == 0 || !errors.Is(err, kerr.OffsetMetadataTooLarge) && !errors.Is(err, kerr.InvalidCommitOffsetSize) {
			return err
		}
		// The broker has refused the offsets too. It does not say what it would take.
		c.metadataLimit = 0
		for _, refused := range commits {
			c.metadataLimit = max(c.metadataLimit, len(refused.metadata)*3/4)
		}
		c.warnings.warn("the broker refused a list of finished records, so shorter ones will be committed",
			"limit", c.metadataLimit, "error", err)
	}
}

func (m *member) uncommitted(partitions []*partition) map[partitionID]commit {
	m.mu.Lock()
	defer m.mu.Unlock()
	commits := map[partitionID]commit{}
	for _, p := range partitions {
		at, known := p.progress.position()
		if !known || p.conn.deleted[p.topic] || m.partitions[p.partitionID] != p {
			continue
		}
		stored := metadata{p.topicID, doneList{at: at}}
		if m.listsDone {
			stored.doneList = p.progress.doneAfter(at)
		}
		c := commit{at, stored.encode(m.metadataLimit)}
		if c != p.committed {
			commits[p.partitionID] = c
		}
		if at != p.committed.at {
			p.movedAt = time.Now()
		}
	}
	return commits
}

// send makes one request, unless there are no commits.
func (c *connection) send(ctx context.Context, commits map[partitionID]commit) (failure error) {
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for id, commit := range commits {
		if offsets[id.topic] == nil {
			offsets[id.topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[id.topic][id.number] = commit.at
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i, p := range topic.Partitions {
				topic.Partitions[i].Metadata = new(commits[partitionID{topic.Topic, p.Partition}].metadata)
			}
		}
		return nil
	})
	c.client.CommitOffsetsSync(ctx, offsets,
		func(_ *kgo.Client, request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if failure = err; err == nil {
				failure = c.noteAnswers(commits, request, response)
			}
		})
	return failure
}

// noteAnswers notes the commits that were accepted, and returns each kind of refusal once.
func (m *member) noteAnswers(
	commits map[partitionID]commit, request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse,
) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	signal(m.mayAdmit) // A partition may have been waiting for its start to be saved.
	for _, topic := range response.Topics {
		// Newer brokers answer with the topic's ID alone.
		i := slices.IndexFunc(request.Topics, func(t kmsg.OffsetCommitRequestTopic) bool { return t.TopicID == topic.TopicID })
		if topic.Topic == "" && i >= 0 {
			topic.Topic = request.Topics[i].Topic
		}
		for _, answer := range topic.Partitions {
			id := partitionID{topic.Topic, answer.Partition}
			refusal := kerr.ErrorForCode(answer.ErrorCode)
			if p := m.partitions[id]; refusal == nil && p != nil {
				p.committed, p.unsaved = commits[id], false
			} else if refusal != nil && !errors.Is(err, refusal) {
				err = errors.Join(err, fmt.Errorf("%v: %w", id, refusal))
			}
		}
	}
	return err
}

// reportStuck names the records that a slow call, or a forgotten Ack, has kept
// from being committed. It repeats itself at the same interval.
func (m *member) reportStuck(now time.Time) {
	stuck, suspended := map[partitionID]int64{}, m.suspended()
	m.mu.Lock()
	for id, p := range m.partitions {
		if p.held.records == 0 || suspended {
			p.movedAt = now
		} else if now.Sub(p.movedAt) >= stuckAfter {
			stuck[id], p.movedAt = p.committed.at.Offset, now
		}
	}
	m.mu.Unlock()
	for id, offset := range stuck {
		m.Logger.Warn("an unfinished record is holding back commits", "topic", id.topic, "partition", id.number, "offset", offset)
	}
}
