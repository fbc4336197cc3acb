package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/sink"
)

var (
	errRevoked = errors.New("kafka: the partition was revoked")
	errLost    = errors.New("kafka: the partition was lost")
)

func (m *member) onAssigned(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for topic, numbers := range assigned {
		for _, number := range numbers {
			m.openLocked(partitionID{topic, number})
		}
	}
}

// openLocked starts the work of a partition that the member does not have yet.
func (m *member) openLocked(id partitionID) {
	// Once fetching has ended, nothing more will be read, and run may have listed the partitions.
	if m.partitions[id] != nil || m.fetching.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancelCause(m.connected)
	p := &partition{
		partitionID: id,
		member:      m,
		records:     sink.NewUnicast[*delivery](math.MaxInt),
		cancel:      cancel,
		closing:     make(chan struct{}),
		drained:     make(chan struct{}),
		committed:   noCommit(),
		movedAt:     time.Now(),
	}
	m.partitions[id] = p
	m.workers.Go(func() {
		if err := m.work(ctx, p); err != nil && ctx.Err() == nil {
			m.fail(fmt.Errorf("topic %q, partition %d: %w", id.topic, id.number, err))
		}
	})
}

// onRevoked holds up the rebalance while the partitions finish and commit.
func (m *member) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	partitions := m.find(revoked)
	if len(partitions) == 0 {
		return
	}
	m.closeAndDrain(partitions, errRevoked)
	if err := m.commit(partitions, requestTimeout); err != nil {
		m.Logger.Warn("could not commit revoked partitions, so some records will be read again", "error", err)
	}
}

// onLost commits nothing, as the partitions may have another owner already.
func (m *member) onLost(_ context.Context, _ *kgo.Client, _ map[string][]int32) {
	partitions := m.all() // A member loses all of its partitions or none.
	m.forget(partitions)
	for _, p := range partitions {
		p.drop(errLost)
	}
	m.awaitCommit() // It must not go out under the next generation.
}

// closeAndDrain gives partitions DrainTimeout to finish the records that they have taken.
func (m *member) closeAndDrain(partitions []*partition, why error) {
	for _, p := range partitions {
		p.close()
	}
	ctx, cancel := context.WithTimeout(m.draining, m.DrainTimeout)
	defer cancel()
	drain(ctx, partitions, why)
}

// drain gives closed partitions until ctx ends to finish. A rebalance and a shutdown
// may both be draining one.
func drain(ctx context.Context, partitions []*partition, why error) {
	for _, p := range partitions {
		select {
		case <-p.drained:
		case <-ctx.Done():
		}
		p.drop(why)
	}
}

func (m *member) all() []*partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.partitions))
}

func (m *member) find(ids map[string][]int32) (found []*partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for topic, numbers := range ids {
		for _, number := range numbers {
			if p := m.partitions[partitionID{topic, number}]; p != nil {
				found = append(found, p)
			}
		}
	}
	return found
}

// forget keeps partitions out of all later commits.
func (m *member) forget(partitions []*partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range partitions {
		if m.partitions[p.partitionID] == p {
			delete(m.partitions, p.partitionID)
		}
	}
	m.wake() // The others' shares have grown.
}
