package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// stuckAfter is how long one record may hold back commits before that is logged.
const stuckAfter = time.Minute

func (m *member) commitRegularly() {
	ticker := time.NewTicker(m.CommitInterval)
	defer ticker.Stop()
	for {
		select {
		case <-m.draining.Done():
			return
		case now := <-ticker.C:
			if err := m.commit(nil, requestTimeout); err != nil && m.draining.Err() == nil {
				m.Logger.Warn("could not commit, and will try again", "error", err)
			}
			m.reportStuck(now)
		}
	}
}

// commit commits every partition that has moved. Those that are leaving are
// forgotten before another commit can start, whether or not this one succeeds.
func (m *member) commit(leaving []*partition, timeout time.Duration) error {
	m.committing.Lock()
	defer m.committing.Unlock()
	defer m.forget(leaving)
	offsets := m.uncommitted()
	if len(offsets) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(m.connected, timeout)
	defer cancel()
	var failure error
	m.client.CommitOffsetsSync(ctx, offsets,
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if failure = err; err == nil {
				failure = refusals(response)
			}
		})
	if failure == nil {
		m.noteCommitted(offsets)
	}
	return failure
}

func refusals(response *kmsg.OffsetCommitResponse) (err error) {
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if refusal := kerr.ErrorForCode(p.ErrorCode); refusal != nil && !errors.Is(err, refusal) {
				err = errors.Join(err, fmt.Errorf("topic %q, partition %d: %w", topic.Topic, p.Partition, refusal))
			}
		}
	}
	return err
}

func (m *member) uncommitted() map[string]map[int32]kgo.EpochOffset {
	m.mu.Lock()
	defer m.mu.Unlock()
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for id, p := range m.partitions {
		if at, known := p.progress.position(); known && at != p.committed {
			if offsets[id.topic] == nil {
				offsets[id.topic] = map[int32]kgo.EpochOffset{}
			}
			offsets[id.topic][id.number] = at
			p.movedAt = time.Now()
		}
	}
	return offsets
}

func (m *member) noteCommitted(offsets map[string]map[int32]kgo.EpochOffset) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, p := range m.partitions {
		if at, ok := offsets[id.topic][id.number]; ok {
			p.committed = at
		}
	}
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
			stuck[id], p.movedAt = p.committed.Offset, now
		}
	}
	m.mu.Unlock()
	for id, offset := range stuck {
		m.Logger.Warn("an unfinished record is holding back commits", "topic", id.topic, "partition", id.number, "offset", offset)
	}
}
