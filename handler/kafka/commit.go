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
	metadata string // a list of finished records, or empty for anything else
}

// noCommit differs from every real one.
func noCommit() commit { return commit{at: kgo.EpochOffset{Offset: -1}} }

func (m *member) commitRegularly() {
	ticker := time.NewTicker(m.CommitInterval)
	defer ticker.Stop()
	for {
		select {
		case <-m.draining.Done():
			return
		case now := <-ticker.C:
			m.warnOfCommit(m.commit(nil, requestTimeout))
			m.reportStuck(now)
		}
	}
}

func (m *member) warnOfCommit(err error) {
	if err != nil && m.draining.Err() == nil {
		m.warnings.warn("could not commit, and will try again", "error", err)
	}
}

// commit commits every partition that has changed. Those that are leaving are
// forgotten before another commit can start, whether or not this one succeeds.
func (m *member) commit(leaving []*partition, timeout time.Duration) error {
	m.committing.Lock()
	defer m.committing.Unlock()
	defer m.forget(leaving)
	ctx, cancel := context.WithTimeout(m.connected, timeout)
	defer cancel()
	commits := m.uncommitted(m.metadataLimit)
	err := m.send(ctx, commits, true)
	if !errors.Is(err, kerr.OffsetMetadataTooLarge) && !errors.Is(err, kerr.InvalidCommitOffsetSize) {
		return err
	}
	// The broker has refused the offsets too. It does not say what it would take.
	m.metadataLimit = 0
	for _, c := range commits {
		m.metadataLimit = max(m.metadataLimit, len(c.metadata)/2)
	}
	m.warnings.warn("the broker refused a list of finished records, so shorter ones will be committed",
		"limit", m.metadataLimit, "error", err)
	return m.send(ctx, m.uncommitted(0), false)
}

// awaitCommit returns once a commit that has already chosen its offsets is over.
func (m *member) awaitCommit() {
	m.committing.Lock()
	defer m.committing.Unlock()
}

func (m *member) uncommitted(metadataLimit int) map[partitionID]commit {
	m.mu.Lock()
	defer m.mu.Unlock()
	commits := map[partitionID]commit{}
	for id, p := range m.partitions {
		at, known := p.progress.position()
		if !known || p.deleted {
			continue
		}
		c := commit{at: at}
		if metadataLimit > 0 {
			done := p.progress.doneAfter(at)
			c.metadata = done.encode(metadataLimit)
		}
		if c != p.committed {
			commits[id] = c
		}
		if at != p.committed.at {
			p.movedAt = time.Now()
		}
	}
	return commits
}

// send makes one request. If withMemberID is set, a commit that has no list keeps the
// client's own metadata, which is the member's ID.
func (m *member) send(ctx context.Context, commits map[partitionID]commit, withMemberID bool) (failure error) {
	if len(commits) == 0 {
		return nil
	}
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for id, c := range commits {
		if offsets[id.topic] == nil {
			offsets[id.topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[id.topic][id.number] = c.at
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i, p := range topic.Partitions {
				if list := commits[partitionID{topic.Topic, p.Partition}].metadata; list != "" || !withMemberID {
					topic.Partitions[i].Metadata = &list
				}
			}
		}
		return nil
	})
	m.client.CommitOffsetsSync(ctx, offsets,
		func(_ *kgo.Client, request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if failure = err; err == nil {
				failure = m.noteAnswers(commits, request, response)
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
				p.committed = commits[id]
			} else if refusal != nil && !errors.Is(err, refusal) {
				err = errors.Join(err, fmt.Errorf("topic %q, partition %d: %w", id.topic, id.number, refusal))
			}
		}
	}
	return err
}

// reportStuck names the records that a slow call, or a forgotten Ack, has kept
// from being committed. It repeats itself at the same interval.
func (m *member) reportStuck(now time.Time) {
	stuck := map[partitionID]int64{}
	m.mu.Lock()
	for id, p := range m.partitions {
		if p.held.records == 0 || m.suspended {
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
