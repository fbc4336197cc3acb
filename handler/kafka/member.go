package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	// requestTimeout bounds a commit, and leaving the group. The last ones have
	// DrainTimeout too, as they may be behind a rebalance that waits for another member.
	requestTimeout = 10 * time.Second
	// grace is how long they have once the context of a Shutdown has ended.
	grace = 2 * time.Second
)

var errStopped = errors.New("kafka: the consumer stopped")

// A member is what a Consumer and a Receiver share: a place in the group, fetching
// within limits, commits, rebalances and stopping.
//
//nolint:containedctx // They are the stages of its life.
type member struct {
	Source
	role
	warnings *warnings
	contact  contact
	workers  sync.WaitGroup
	failure  atomic.Pointer[error] // the first

	hadDeadLetterTopic atomic.Bool // it was there at the start, or has been written to

	// Each context ends no later than the one before it.
	running, connected, draining, fetching   context.Context
	finish, disconnect, abandon, endFetching context.CancelFunc

	mayAdmit chan struct{} // there may be room for records that are waiting

	admitting sync.Mutex // from taking records until they are emitted, which keeps their order

	committing    sync.Mutex // from choosing offsets until the broker has answered
	metadataLimit int        // under committing

	mu            sync.Mutex
	topicsAtStart kadm.TopicDetails
	latestIDs     map[string]topicID
	partitions    map[partitionID]*partition
	crowded       bool // some record is waiting for room
}

// A role is what differs between the members of a Consumer and of a Receiver.
type role struct {
	// work takes a partition's records until they end, or ctx does. Its error stops
	// the member.
	work func(ctx context.Context, p *partition) error
	// suspended stops the taking of records, and so the fetching. A change needs mayAdmit.
	suspended func() bool
	// listsDone says that work gives each record its key, so that commits can list
	// finished records, and those that a commit lists can be skipped.
	listsDone       bool
	deadLetterTopic string
}

func newMember(ctx context.Context, source Source, role role) *member {
	m := &member{
		Source:        source.withDefaults(),
		role:          role,
		mayAdmit:      make(chan struct{}, 1),
		metadataLimit: maxMetadataBytes,
		latestIDs:     map[string]topicID{},
		partitions:    map[partitionID]*partition{},
	}
	m.warnings = &warnings{log: m.Logger}
	m.running, m.finish = context.WithCancel(context.WithoutCancel(ctx))
	m.connected, m.disconnect = context.WithCancel(m.running)
	m.draining, m.abandon = context.WithCancel(m.connected)
	m.fetching, m.endFetching = context.WithCancel(m.draining)
	return m
}

// connect makes the first connection, which starts to join the group. If it succeeds,
// the caller must call run. If it fails, it leaves nothing running.
func (m *member) connect(ctx context.Context) (*connection, error) {
	c, err := m.newConnection()
	if err != nil {
		m.disconnect()
		return nil, fmt.Errorf("kafka: Source.Options: %w", err)
	}
	if err = c.check(ctx); err != nil {
		m.endFetching()
		c.leave(grace)
		m.end()
		return nil, fmt.Errorf("kafka: %w", err)
	}
	return c, nil
}

// run is the member's life. It calls each of helpers on a goroutine, and waits for
// them once it has disconnected.
func (m *member) run(c *connection, helpers ...func()) {
	var helping sync.WaitGroup
	for _, helper := range helpers {
		helping.Go(helper)
	}
	helping.Go(m.admitWhileFetching)
	for c.serve(); m.fetching.Err() == nil; c.serve() {
		var err error
		if c, err = m.newConnection(); err != nil {
			m.fail(fmt.Errorf("making a new client: %w", err))
			break
		}
	}
	m.end()
	helping.Wait()
	m.finish()
}

func (m *member) end() {
	m.disconnect()
	m.workers.Wait()
	m.warnings.summarise()
}

// fail stops the member, and keeps the first reason.
func (m *member) fail(err error) {
	if m.failure.CompareAndSwap(nil, new(fmt.Errorf("kafka: group %q: %w", m.Group, err))) {
		m.Logger.Error("consumer is stopping", "error", err)
		m.stopWithinDrainTimeout()
	}
}

func (m *member) stopWithinDrainTimeout() {
	m.endFetching()
	timer := time.AfterFunc(m.DrainTimeout, m.abandon)
	context.AfterFunc(m.draining, func() { timer.Stop() })
}

func (m *member) shutdown(ctx context.Context) error {
	m.endFetching()
	if await(ctx, m.running.Done()); m.running.Err() != nil {
		return m.cause()
	}
	m.abandon()
	sleep(m.connected, grace)
	m.disconnect()
	sleep(m.running, grace) // A user's function may be holding it up.
	return errors.Join(ctx.Err(), m.cause())
}

func (m *member) cause() error { return valueOf(&m.failure) }
