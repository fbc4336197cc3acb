package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// fetch polls once, or waits while the member is suspended. A client that is not
// polled stops fetching, and goes on heartbeating.
func (m *member) fetch() {
	ctx, cancel := context.WithCancel(m.fetching)
	defer cancel()
	m.mu.Lock()
	m.interrupt = cancel
	suspended := m.suspended
	m.mu.Unlock()
	if suspended {
		<-ctx.Done()
		return
	}

	fetches := m.poll(ctx)
	fetches.EachError(func(topic string, partition int32, err error) {
		if !errors.Is(err, context.Canceled) {
			m.fetchFailed(partitionID{topic, partition}, err)
		}
	})
	m.renewDeletedTopics(fetches)
}

// poll adds all that the client has fetched to the partitions' backlogs.
func (m *member) poll(ctx context.Context) kgo.Fetches {
	// Until this, no partition can be revoked, so records reach the assignment that
	// they were fetched for. No user's function runs in between.
	defer m.client.AllowRebalance()
	fetches := m.client.PollFetches(ctx)
	pools, _ := m.client.OptValue(kgo.WithPools).([]kgo.Pool)
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if len(fetched.Records) == 0 {
			return
		}
		if len(pools) == 0 { // A pooled record can be recycled only if it is the original.
			for i, r := range fetched.Records {
				fetched.Records[i] = detach(r)
			}
		}
		id := partitionID{fetched.Topic, fetched.Partition}
		if expected, known := m.addToBacklog(id, fetched.Records); known {
			m.warnOfDeleted(id, expected, min(fetched.LogStartOffset, fetched.Records[0].Offset))
		}
	})
	m.admit() // This also pauses the partitions that have enough, in time for the next poll.
	return fetches
}

// detach copies r, which shares its memory with all the records that came with it.
func detach(r *kgo.Record) *kgo.Record {
	own := *r
	own.Key, own.Value, own.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i, h := range own.Headers {
		own.Headers[i].Value = bytes.Clone(h.Value)
	}
	return &own
}

// addToBacklog returns the offset that the first of records was expected to have.
func (m *member) addToBacklog(id partitionID, records []*kgo.Record) (expected int64, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.partitions[id]
	if p == nil || !p.started || p.dropped || isClosed(p.closing) {
		return 0, false
	}
	expected, known = p.progress.next.Offset, p.progress.known
	if n := len(p.backlog); n > 0 {
		expected, known = p.backlog[n-1].Offset+1, true
	}
	for _, r := range records {
		p.waiting.add(sizeOf(r), +1)
	}
	p.backlog = append(p.backlog, records...)
	return expected, known
}

// warnOfDeleted logs the records, if there are any, that the log no longer has.
func (m *member) warnOfDeleted(id partitionID, unread, logStart int64) {
	if unread < logStart {
		m.Logger.Warn("records were deleted before they were read",
			"topic", id.topic, "partition", id.number, "first", unread, "last", logStart-1)
	}
}

func (m *member) suspend(suspended bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.suspended = suspended
	m.interrupt()
	m.wake()
}

func (m *member) fetchFailed(id partitionID, err error) {
	if id.topic != "" {
		err = fmt.Errorf("reading topic %q, partition %d: %w", id.topic, id.number, err)
	}
	const message = "fetching was disturbed, and goes on"
	switch {
	case is[*kgo.ErrDataLoss](err): // Each of these names a different loss.
		m.Logger.Warn(message, "error", err)
	case recoverable(err):
		m.warnings.warn(message, "error", err)
	default:
		m.fail(err)
	}
}

// recoverable reports whether reading goes on after an error from a poll, with no
// change to the client's configuration or permissions, or to the log.
func recoverable(err error) bool {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		if code == kerr.CorruptMessage { // It is retriable for a write, but a read meets the same bytes again.
			return false
		}
		return code.Retriable || slices.Contains([]*kerr.Error{
			kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.MemberIDRequired,
			kerr.FencedMemberEpoch, kerr.StaleMemberEpoch, kerr.UnreleasedInstanceID, kerr.GroupIDNotFound,
			kerr.UnknownServerError,
		}, code)
	}
	// A bare io.EOF or io.ErrUnexpectedEOF is not here, as it means a batch that cannot be decompressed.
	return is[*kgo.ErrGroupSession](err) || is[*kgo.ErrFirstReadEOF](err) || is[net.Error](err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
