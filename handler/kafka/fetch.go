package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// fetch polls once, or waits for room. A client that is not polled stops fetching
// and goes on heartbeating, so that is all there is to backpressure.
func (m *member) fetch() {
	ctx, cancel := context.WithCancel(m.fetching)
	defer cancel()
	m.mu.Lock()
	m.interrupt = cancel
	wait := m.suspended || m.held.reaches(&m.Source, 1)
	room := min(m.MaxRecords-m.held.records, max(m.MaxRecords/4, 1))
	m.mu.Unlock()
	if wait {
		select {
		case <-m.changed:
		case <-ctx.Done():
		}
		return
	}

	// Until this, no partition can be revoked, so records reach the assignment that
	// they were fetched for. No user's function runs in between.
	defer m.client.AllowRebalance()
	m.client.PollRecords(ctx, room).EachPartition(func(fetched kgo.FetchTopicPartition) {
		m.distribute(partitionID{fetched.Topic, fetched.Partition}, fetched.Records)
		if fetched.Err != nil && !errors.Is(fetched.Err, context.Canceled) {
			m.fetchFailed(fetched)
		}
	})
}

func (m *member) distribute(id partitionID, records []*kgo.Record) {
	var taken []*delivery
	m.mu.Lock()
	if p := m.partitions[id]; p != nil {
		for _, r := range records {
			taken = append(taken, p.take(r))
		}
	}
	m.mu.Unlock()
	for _, d := range taken {
		if d.record.Attrs.IsControl() {
			d.settle()
		} else if d.partition.records.TryEmit(d) != nil {
			d.release() // Its work has ended, and so is stopping the member.
		}
	}
}

func (m *member) suspend(suspended bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.suspended = suspended
	m.interrupt()
}

func (m *member) wake() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *member) fetchFailed(fetched kgo.FetchTopicPartition) {
	err := fetched.Err
	if fetched.Topic != "" {
		err = fmt.Errorf("reading topic %q, partition %d: %w", fetched.Topic, fetched.Partition, err)
	}
	if recoverable(err) {
		m.Logger.Warn("fetching was disturbed, and goes on", "error", err)
	} else {
		m.fail(err)
	}
}

// recoverable reports whether the client gets over an error from a poll with no
// change to its configuration or its permissions.
func recoverable(err error) bool {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Retriable || slices.Contains([]*kerr.Error{
			kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.MemberIDRequired,
			kerr.FencedMemberEpoch, kerr.StaleMemberEpoch, kerr.UnreleasedInstanceID, kerr.GroupIDNotFound,
			kerr.UnknownServerError,
		}, code)
	}
	return is[*kgo.ErrGroupSession](err) || is[*kgo.ErrDataLoss](err) || is[net.Error](err) ||
		errors.Is(err, io.EOF) || kgo.IsRetryableBrokerErr(err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
