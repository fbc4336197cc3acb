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

// fetch waits until the client has fetched something, and adds that to the backlogs. It
// polls records one by one, so that a partition can be paused as soon as its backlog is
// full. The client then drops the rest, and fetches it again later.
func (c *connection) fetch() {
	fetches := c.client.PollRecords(c.reading, 1)
	spare, partitions := c.roomToWait()
	c.budget.resize(spare, partitions)
	for left := c.client.BufferedFetchRecords(); c.receive(fetches, &spare) && left > 0; left-- {
		fetches = c.client.PollRecords(nil, 1) //nolint:staticcheck // With no context, it does not wait.
	}
	c.admit(true)
}

// receive deals with the result of a poll, and reports whether there was any.
func (c *connection) receive(fetches kgo.Fetches, spare *allotment) bool {
	// Until this, no partition can be revoked, so records reach the assignment that
	// they were fetched for.
	defer c.client.AllowRebalance()
	fetches.EachTopic(func(topic kgo.FetchTopic) {
		for _, fetched := range topic.Partitions {
			id := partitionID{topic.Topic, fetched.Partition}
			if expected, known := c.addToBacklog(id, topic.TopicID, fetched.Records, spare); known {
				c.warnOfDeleted(id, expected, min(fetched.LogStartOffset, fetched.Records[0].Offset))
			}
			if fetched.Err != nil {
				c.fetchFailed(id, fetched.Err)
			}
		}
	})
	return len(fetches) > 0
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
func (c *connection) addToBacklog(id partitionID, topic topicID, records []*kgo.Record, spare *allotment) (expected int64, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.partitions[id]
	if p == nil || !p.started {
		return 0, false
	}
	if c.noteIDLocked(id.topic, topic); len(records) == 0 || c.reading.Err() != nil || p.taking.Err() != nil {
		return 0, false
	}
	expected, known = p.progress.next.Offset, p.progress.known
	if n := len(p.backlog); n > 0 {
		expected, known = p.backlog[n-1].Offset+1, true
	}
	for _, r := range records {
		if len(c.pools) == 0 { // A pooled record can be recycled only if it is the original.
			r = detach(r)
		}
		size := sizeOf(r)
		spare.grow(p.waiting.bytes, size.bytes)
		p.waiting.add(size, +1)
		p.backlog = append(p.backlog, r)
		p.setPausedLocked(p.paused || !spare.allows(p.waiting.bytes+size.bytes)) // The next may well be as large.
	}
	return expected, known
}

// warnOfDeleted logs the records, if there are any, that the log no longer has.
func (m *member) warnOfDeleted(id partitionID, unread, logStart int64) {
	if unread < logStart {
		m.Logger.Warn("records were deleted before they were read",
			"topic", id.topic, "partition", id.number, "first", unread, "last", logStart-1)
	}
}

func (c *connection) fetchFailed(id partitionID, err error) {
	if id.topic != "" {
		err = fmt.Errorf("reading %v: %w", id, err)
	}
	if id.number >= 0 && suggestsDeletion(err) {
		signal(c.doubts)
	}
	const message = "fetching was disturbed, and goes on"
	switch {
	case errors.Is(err, context.Canceled), c.connected.Err() != nil:
	case errors.Is(err, errOverBudget):
		c.budget.recount()
	case is[*kgo.ErrDataLoss](err): // Each of these names a different loss.
		c.Logger.Warn(message, "error", err)
	case recoverable(err):
		c.warnings.warn(message, "error", err)
	default:
		c.fail(err)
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

// mayPass is recoverable for the error of a request of our own, which a poll would report in this form.
func mayPass(err error) bool { return recoverable(&kgo.ErrGroupSession{Err: err}) }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
