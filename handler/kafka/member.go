package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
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
	client   *kgo.Client
	warnings *warnings
	contact  contact
	workers  sync.WaitGroup

	// Each context ends no later than the one above it.
	connected, draining, fetching    context.Context
	disconnect, abandon, endFetching context.CancelFunc

	checked  chan struct{} // closed once client and topicsAtStart are set
	mayAdmit chan struct{} // there may be room for records that are waiting
	flushed  chan struct{} // closed once every partition is, and no more can come
	done     chan struct{}

	topicsAtStart map[string]topicInfo

	admitting sync.Mutex // from taking records until they are emitted, which keeps their order

	committing    sync.Mutex // from choosing offsets until the broker has answered
	metadataLimit int        // under committing

	mu         sync.Mutex
	partitions map[partitionID]*partition
	obsolete   map[partitionID]obsoleteCommit
	crowded    bool // some record is waiting for room
	suspended  bool
	interrupt  context.CancelFunc // ends the current poll
	err        error
}

// A role is what differs between the members of a Consumer and of a Receiver.
type role struct {
	// work takes a partition's records until they end, or ctx does. Its error stops
	// the member.
	work func(ctx context.Context, p *partition) error
	// listsDone says that work gives each record its key, so that commits can list
	// finished records, and those that a commit lists can be skipped.
	listsDone       bool
	deadLetterTopic string
}

func newMember(ctx context.Context, source Source, role role) *member {
	m := &member{
		Source:     source.withDefaults(),
		role:       role,
		checked:    make(chan struct{}),
		mayAdmit:   make(chan struct{}, 1),
		flushed:    make(chan struct{}),
		done:       make(chan struct{}),
		partitions: map[partitionID]*partition{},
		obsolete:   map[partitionID]obsoleteCommit{},
		interrupt:  func() {},
	}
	m.warnings = &warnings{log: m.Logger}
	if role.listsDone {
		m.metadataLimit = maxMetadataBytes
	}
	m.connected, m.disconnect = context.WithCancel(context.WithoutCancel(ctx))
	m.draining, m.abandon = context.WithCancel(m.connected)
	m.fetching, m.endFetching = context.WithCancel(m.draining)
	return m
}

// connect makes the client, which starts to join the group. If it succeeds, the
// caller must call run. If it fails, it leaves nothing running.
func (m *member) connect(ctx context.Context) (err error) {
	if m.client, err = m.newClient(); err != nil {
		m.disconnect()
		return fmt.Errorf("kafka: Source.Options: %w", err)
	}
	if err = m.checkClient(ctx); err != nil {
		m.endFetching()
		timer := time.AfterFunc(grace, m.disconnect)
		defer timer.Stop()
		m.leave()
		m.workers.Wait()
		return fmt.Errorf("kafka: %w", err)
	}
	close(m.checked)
	return nil
}

// run is the member's life. It calls each of helpers on a goroutine, and waits for
// them once it has disconnected.
func (m *member) run(helpers ...func()) {
	var running sync.WaitGroup
	for _, helper := range helpers {
		running.Go(helper)
	}
	running.Go(m.commitRegularly)
	running.Go(m.admitWhileFetching)
	for m.fetching.Err() == nil {
		m.fetch()
	}

	all := m.all()
	for _, p := range all {
		p.close()
	}
	close(m.flushed)
	drain(m.draining, all, errStopped)
	if err := m.commit(all, requestTimeout+m.DrainTimeout); err != nil {
		m.fail(fmt.Errorf("the last commit failed: %w", err))
	}
	m.leave()
	m.workers.Wait()
	running.Wait()
	close(m.done)
}

func (m *member) leave() {
	timer := time.AfterFunc(requestTimeout+m.DrainTimeout, m.disconnect)
	defer timer.Stop()
	if err := m.client.LeaveGroupContext(m.connected); err != nil {
		m.Logger.Warn("could not leave the group, which will wait for the session to time out", "error", err)
	}
	m.client.Close()
	// Close leaves again on a goroutine, and then polls, which can block that goroutine.
	m.client.AllowRebalance()
	m.disconnect()
	m.warnings.summarise()
}

// fail stops the member, and keeps the first reason.
func (m *member) fail(err error) {
	m.mu.Lock()
	first := m.err == nil
	if first {
		m.err = fmt.Errorf("kafka: group %q: %w", m.Group, err)
	}
	m.mu.Unlock()
	if first {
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
	select {
	case <-m.done:
	case <-ctx.Done():
	}
	if isClosed(m.done) {
		return m.cause()
	}
	m.abandon()
	m.disconnectAfterGrace()
	select {
	case <-m.done:
	case <-time.After(grace): // A user's function is holding it up.
	}
	return errors.Join(ctx.Err(), m.cause())
}

func (m *member) disconnectAfterGrace() {
	select {
	case <-m.connected.Done():
	case <-time.After(grace):
		m.disconnect()
	}
}

func (m *member) cause() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}
