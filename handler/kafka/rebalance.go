package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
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
	if m.fetching.Err() != nil {
		return // Nothing more will be read, and run may have listed the partitions.
	}
	for topic, numbers := range assigned {
		for _, number := range numbers {
			if id := (partitionID{topic, number}); m.partitions[id] == nil {
				m.partitions[id] = m.open(id)
			}
		}
	}
}

func (m *member) open(id partitionID) *partition {
	ctx, cancel := context.WithCancelCause(m.connected)
	p := &partition{
		partitionID: id,
		member:      m,
		records:     sink.NewUnicast[*delivery](math.MaxInt),
		cancel:      cancel,
		closing:     make(chan struct{}),
		drained:     make(chan struct{}),
		committed:   kgo.EpochOffset{Offset: -1},
		movedAt:     time.Now(),
	}
	m.workers.Go(func() {
		if err := m.work(ctx, p); err != nil && ctx.Err() == nil {
			m.fail(fmt.Errorf("topic %q, partition %d: %w", id.topic, id.number, err))
		}
	})
	return p
}

// onRevoked holds up the rebalance while the partitions finish and commit.
func (m *member) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	partitions := m.find(revoked)
	if len(partitions) == 0 {
		return
	}
	for _, p := range partitions {
		p.close()
	}
	ctx, cancel := context.WithTimeout(m.draining, m.DrainTimeout)
	defer cancel()
	drain(ctx, partitions, errRevoked)
	if err := m.commit(partitions, requestTimeout); err != nil {
		m.Logger.Warn("could not commit revoked partitions, so some records will be read again", "error", err)
	}
}

// onLost commits nothing, as the partitions may have another owner already.
func (m *member) onLost(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	partitions := m.find(lost)
	m.forget(partitions)
	for _, p := range partitions {
		p.drop(errLost)
	}
	// A commit that has chosen its offsets must not go out under the next generation.
	m.committing.Lock()
	defer m.committing.Unlock()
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
}
