package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A connection is one client of a member. A client is bound to the topics that it first
// found, so if one is deleted and made again, the member goes on with a new connection.
// That starts from the group's commits, like any other member.
//
//nolint:containedctx // It is a stage of its life.
type connection struct {
	*member
	client    *kgo.Client
	budget    *fetchBudget
	pools     []kgo.Pool
	ready     chan struct{} // closed once the client has been checked, and may start to read
	newStarts chan struct{} // there are starts to commit
	doubts    chan struct{} // the topics should be looked up again

	reading context.Context         // ends no later than the member's fetching
	replace context.CancelCauseFunc // ends it early, for a new connection to take over
	hangUp  context.CancelFunc      // ends the client's context

	// These are under the member's lock.
	seen    map[string]topicID // the first ID that each topic had
	deleted map[string]bool    // the topics whose offsets must not be committed
}

// newConnection puts the user's options between Sluice's defaults and what it depends on.
func (m *member) newConnection() (_ *connection, err error) {
	c := &connection{
		member:    m,
		budget:    &fetchBudget{limit: int64(m.MaxBytes)/2 + 1},
		ready:     make(chan struct{}),
		newStarts: make(chan struct{}, 1),
		doubts:    make(chan struct{}, 1),
		deleted:   map[string]bool{},
	}
	// The client finds the topics by itself, and one may be replaced again before our first look.
	m.mu.Lock()
	c.seen = maps.Clone(m.latestIDs)
	m.mu.Unlock()
	start := &starter{connection: c}
	var open context.Context
	open, c.hangUp = context.WithCancel(m.connected)
	c.reading, c.replace = context.WithCancelCause(m.fetching)
	c.client, err = kgo.NewClient(slices.Concat(
		[]kgo.Opt{
			kgo.WithLogger(m.warnings),
			kgo.FetchIsolationLevel(kgo.ReadCommitted()),
			kgo.FetchMaxWait(500 * time.Millisecond), // A resumed partition waits for the fetch in flight.
			kgo.WithDecompressor(c.budget),
			kgo.ProducerBatchMaxBytesFn(leaveLimitToBroker),
		},
		m.Options,
		[]kgo.Opt{
			kgo.WithContext(open),
			kgo.WithHooks(&m.contact, c.budget),
			kgo.ConsumerGroup(m.Group),
			kgo.ConsumeTopics(m.Topics...),
			kgo.DisableAutoCommit(),
			kgo.BlockRebalanceOnPoll(),
			kgo.KeepControlRecords(),       // Otherwise a commit would stop short of a transaction's marker.
			kgo.KeepRetryableFetchErrors(), // Otherwise a partition could fail for ever in silence.
			kgo.OnPartitionsAssigned(c.onAssigned),
			kgo.OnOffsetsFetched(start.onFetched),
			kgo.AdjustFetchOffsetsFn(start.adjust),
			kgo.OnPartitionsRevoked(c.onRevoked),
			kgo.OnPartitionsLost(c.onLost),
		},
	)...)
	if err != nil {
		return nil, err
	}
	return c, c.readReplacedOptions(start)
}

// serve reads until the member stops or the connection is replaced. Then it finishes
// and commits what it has taken, and leaves the group.
func (c *connection) serve() {
	close(c.ready)
	var running sync.WaitGroup
	defer running.Wait()
	defer c.leave(requestTimeout + c.DrainTimeout)
	running.Go(c.commitRegularly)
	running.Go(c.watchTopics)
	for c.reading.Err() == nil {
		c.fetch()
	}

	all := c.all()
	if c.fetching.Err() == nil {
		c.Logger.Warn("joining the group again", "reason", context.Cause(c.reading))
		c.handOver(all, context.Cause(c.reading))
		return
	}
	drain(c.draining, all, errStopped)
	if err := c.commitLast(all, requestTimeout+c.DrainTimeout); err != nil {
		c.fail(fmt.Errorf("the last commit failed: %w", err))
	}
}

func (c *connection) leave(timeout time.Duration) {
	defer c.hangUp()
	defer time.AfterFunc(timeout, c.hangUp).Stop()
	if err := c.client.LeaveGroupContext(c.client.Context()); err != nil {
		c.Logger.Warn("could not leave the group, which will wait for the session to time out", "error", err)
	}
	c.client.Close()
	// Close leaves again on a goroutine, and then polls, which can block that goroutine.
	c.client.AllowRebalance()
}

// retry calls try until it succeeds, or fails in a way that is not worth another try, or
// ctx ends. It returns the last error, and logs the others with warning.
func (c *connection) retry(ctx context.Context, warning string, worth func(error) bool, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		if err == nil || ctx.Err() != nil || !worth(err) {
			return err
		}
		c.warnings.warn(warning, "error", err)
		if !sleep(ctx, option[func(int) time.Duration](c.client, kgo.RetryBackoffFn)(failures)) {
			return err
		}
	}
}

// await reports whether ch gave a value, or was closed, before ctx ended.
func await[T any](ctx context.Context, ch <-chan T) bool {
	select {
	case <-ch:
		return true
	case <-ctx.Done():
		return false
	}
}

func sleep(ctx context.Context, d time.Duration) bool { return await(ctx, time.After(d)) }

// signal leaves a value in ch, unless there is one already.
func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
