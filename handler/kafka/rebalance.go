package kafka

import (
	"context"
	"errors"
	"fmt"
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

func (c *connection) onAssigned(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
	signal(c.doubts)
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, numbers := range assigned {
		for _, number := range numbers {
			c.openLocked(partitionID{topic, number})
		}
	}
}

// openLocked starts the work of a partition that the member does not have yet.
func (c *connection) openLocked(id partitionID) {
	// Once either has ended, the partitions may have been listed for the last time.
	if c.partitions[id] != nil || c.fetching.Err() != nil || c.reading.Err() != nil {
		return
	}
	p := &partition{
		partitionID: id,
		conn:        c,
		records:     sink.NewUnicast[*delivery](math.MaxInt),
		movedAt:     time.Now(),
	}
	p.working, p.endWorking = context.WithCancelCause(c.connected)
	p.busy, p.endBusy = context.WithCancel(p.working)
	p.taking, p.endTaking = context.WithCancel(p.busy)
	c.partitions[id] = p
	c.workers.Go(func() {
		if err := c.work(p.working, p); err != nil && !p.dropped() {
			c.fail(fmt.Errorf("%v: %w", id, err))
		}
	})
}

// onRevoked holds up the rebalance while the partitions finish and commit.
func (c *connection) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	if partitions := c.where(func(p *partition) bool { return slices.Contains(revoked[p.topic], p.number) }); len(partitions) > 0 {
		c.handOver(partitions, errRevoked)
	}
}

// onLost commits nothing, as the partitions may have another owner already.
func (c *connection) onLost(_ context.Context, _ *kgo.Client, _ map[string][]int32) {
	partitions := c.all() // A member loses all of its partitions or none.
	for _, p := range partitions {
		p.drop(errLost)
	}
	c.forget(partitions)
}

// handOver gives partitions DrainTimeout to finish the records that they have taken,
// and commits them for their next owner.
func (c *connection) handOver(partitions []*partition, why error) {
	ctx, cancel := context.WithTimeout(c.draining, c.DrainTimeout)
	defer cancel()
	drain(ctx, partitions, why)
	if err := c.commitLast(partitions, requestTimeout); err != nil {
		c.Logger.Warn("could not commit revoked partitions, so some records will be read again", "error", err)
	}
}

// drain closes partitions, and gives them until ctx ends to finish. A rebalance and a
// shutdown may both be draining one.
func drain(ctx context.Context, partitions []*partition, why error) {
	for _, p := range partitions {
		p.close()
	}
	for _, p := range partitions {
		await(ctx, p.busy.Done())
		p.drop(why)
	}
}

func (m *member) all() []*partition { return m.where(func(*partition) bool { return true }) }

// where returns the partitions for which keep, called under the lock, is true.
func (m *member) where(keep func(*partition) bool) (found []*partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.partitions {
		if keep(p) {
			found = append(found, p)
		}
	}
	return found
}

// forget keeps partitions out of all later commits. It waits for one that is under way,
// which must not go out under the next generation.
func (m *member) forget(partitions []*partition) {
	m.committing.Lock()
	defer m.committing.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range partitions {
		if m.partitions[p.partitionID] == p {
			delete(m.partitions, p.partitionID)
		}
	}
	signal(m.mayAdmit) // The others' shares have grown.
}
