package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

var errSecondSubscriber = errors.New("kafka: a Receiver allows only one subscription at a time")

// A Record is a Kafka record that holds back its partition's commits until it is
// acknowledged.
type Record struct {
	*kgo.Record
	delivery *delivery
}

// Ack settles the record. Records may be acknowledged in any order and from any
// goroutine. It never waits for a broker, and does nothing the second time, or once
// the partition has gone to another member.
func (r Record) Ack() { r.delivery.settle() }

// A Receiver reads as a member of a consumer group, for a pipeline with no handler.
// Its methods are safe from any goroutine.
type Receiver struct {
	ctx    context.Context //nolint:containedctx // Every session has its values.
	source Source

	mu       sync.Mutex
	current  *session
	shutDown bool
}

func (r *Receiver) newSession() *session {
	s := &session{records: make(chan Record)}
	s.member = newMember(r.ctx, r.source, role{work: s.work, suspended: func() bool { return false }})
	return s
}

// A session is one membership of the group, which serves one subscription.
type session struct {
	member     *member
	records    chan Record
	subscribed bool        // under the Receiver's lock
	ended      atomic.Bool // the subscription has
	cancelled  atomic.Bool
}

// NewReceiver joins the group, and stays until [Receiver.Shutdown] or the end of
// its Flux. ctx bounds the wait for a broker to answer.
func NewReceiver(ctx context.Context, source Source) (*Receiver, error) {
	if err := source.validate(); err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	r := &Receiver{ctx: ctx, source: source}
	r.current = r.newSession()
	conn, err := r.current.member.connect(ctx)
	if err != nil {
		return nil, err
	}
	go r.current.run(conn)
	return r, nil
}

func (s *session) run(conn *connection) {
	s.member.run(conn, func() {
		<-s.member.fetching.Done()
		s.member.all() // After this, no partition is opened.
		s.member.workers.Wait()
		close(s.records)
	})
}

// runAfter joins the group once previous has committed and left it. Waiting for more
// acknowledgements would be in vain, as a record that caused an error never gets one.
func (s *session) runAfter(previous *session) {
	previous.member.abandon()
	<-previous.member.running.Done()
	m := s.member
	conn, err := m.connect(m.fetching)
	if err == nil {
		s.run(conn)
		return
	}
	if !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) { // A Shutdown or a cancel is no failure.
		m.failure.Store(&err)
	}
	close(s.records)
	m.finish()
}

// work emits a partition's records until it is closed. Those not yet emitted by
// then are better left to the next owner.
func (s *session) work(ctx context.Context, p *partition) error {
	for d, err := range p.records.Flux().All(ctx) {
		if err != nil {
			return err
		}
		if p.taking.Err() == nil {
			select {
			case s.records <- Record{d.record, d}:
				continue
			case <-p.taking.Done():
			}
		}
		d.release()
	}
	return nil
}

// Flux emits the records, each partition's in order, to one subscriber at a time. Every
// one must be acknowledged, even if it is filtered out.
//
// Demand: a record is emitted on request. Fetching runs ahead of acknowledgements,
// as far as the limits of the [Source].
//
// Termination: completes on Shutdown, or fails with an error that the client cannot
// get over. Either, or a cancel, leaves DrainTimeout for acknowledgements; then the
// receiver commits and leaves the group.
//
// A new subscription after that, such as operators.RetryWhen makes, cuts that time
// short, joins the group again, and reads each partition from its oldest record that
// was not acknowledged. After Shutdown, a new subscription ends at once.
//
// Reactor: reactor-kafka's KafkaReceiver.receive, with out-of-order commits.
func (r *Receiver) Flux() flux.Flux[Record] {
	return flux.Defer(func(context.Context) flux.Flux[Record] {
		s, err := r.subscribe()
		if err != nil {
			return flux.Error[Record](err)
		}
		return flux.FromChan(s.records).Transform(
			operators.ConcatWith(flux.Defer(s.ending)),
			operators.DoOnCancel[Record](s.cancel),
		)
	})
}

// subscribe returns the session for a new subscription.
func (r *Receiver) subscribe() (*session, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if previous := r.current; previous.subscribed {
		if !previous.ended.Load() {
			return nil, errSecondSubscriber
		}
		if !r.shutDown {
			r.current = r.newSession()
			go r.current.runAfter(previous)
		}
	}
	r.current.subscribed = true
	return r.current, nil
}

func (s *session) ending(context.Context) flux.Flux[Record] {
	s.ended.Store(true)
	if err := s.member.cause(); err != nil {
		return flux.Error[Record](err)
	}
	return flux.Empty[Record]()
}

func (s *session) cancel() {
	s.cancelled.Store(true)
	s.member.stopWithinDrainTimeout()
	s.ended.Store(true)
}

// Shutdown completes the Flux, waits up to DrainTimeout for what it emitted to be
// acknowledged, commits, and leaves the group. After a cancel it waits for no more
// acknowledgements. Its error, and the end of ctx, are as for [Consumer.Shutdown].
func (r *Receiver) Shutdown(ctx context.Context) error {
	r.mu.Lock()
	s := r.current
	r.shutDown = true
	r.mu.Unlock()
	s.member.stopWithinDrainTimeout()
	if s.cancelled.Load() {
		s.member.abandon()
	}
	return s.member.shutdown(ctx)
}
