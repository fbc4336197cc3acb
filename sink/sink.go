package sink

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

var (
	// ErrFull means that the buffer has no room for the value.
	ErrFull = errors.New("sink: buffer is full")
	// ErrClosed means that the sink has ended, and takes no more values.
	ErrClosed = errors.New("sink: closed")
)

// A Sink takes values from ordinary code and emits them through its [Sink.Flux]. Make
// one with a New function. Its methods are safe from any number of goroutines, and the
// values of each goroutine stay in order.
//
// A subscriber that emits from its own callback should use TryEmit. Emit could wait
// there for room that only the subscriber can make.
type Sink[T any] struct {
	_       [0]func() // It is not comparable.
	kind    kind[T]
	unicast *unicast[T] // the kind, if it is that one
}

// kind is what differs between unicast, multicast and broadcast sinks.
type kind[T any] interface {
	Emit(ctx context.Context, v T) error
	TryEmit(v T) error
	Close(err error)
	stream.Source[T]
}

// NewMulticast returns a sink that gives each value to all its subscribers of the
// moment. While it has none, values wait in the buffer.
//
// Demand: a value leaves once every subscriber has requested it, so the slowest
// sets the pace.
//
// Termination: the sink's ending follows the buffered values. A subscriber that
// comes later gets only that ending. A cancel affects no other subscriber.
//
// Reactor: Sinks.many().multicast().onBackpressureBuffer(buffer, false).
func NewMulticast[T any](buffer int) *Sink[T] {
	return &Sink[T]{kind: newMulticast[T]("sink.NewMulticast", 0, buffer)}
}

// NewUnicast returns a sink for one subscriber. Until it comes, values wait in
// the buffer. A second subscriber gets an error.
//
// Demand: a value leaves when it is requested.
//
// Termination: the sink's ending follows the buffered values. A cancel closes
// the sink, and discards what is in the buffer.
//
// Reactor: Sinks.many().unicast().onBackpressureBuffer.
func NewUnicast[T any](buffer int) *Sink[T] {
	u := newUnicast[T](buffer)
	return &Sink[T]{kind: u, unicast: u}
}

// NewReplay returns a multicast sink that also remembers its last history values,
// and begins each subscription with them. While it has no subscriber, values go
// straight to that history, and the buffer stays empty.
//
// Demand: as [NewMulticast]. A subscriber holds the others back until it has caught up. A
// value joins the history only when it leaves the buffer, so while one subscriber is
// stalled, a newcomer does not get the latest values. In [NewBroadcast], subscribers do
// not affect each other.
//
// Termination: the sink's ending follows the buffered values. A subscriber that
// comes later gets the history and then that ending.
//
// Reactor: Sinks.many().replay().limit(history).
func NewReplay[T any](history, buffer int) *Sink[T] {
	check.Positive("sink.NewReplay", "history", history)
	return &Sink[T]{kind: newMulticast[T]("sink.NewReplay", history, buffer)}
}

// NewBroadcast returns a sink that never waits for its subscribers, for live updates
// in which a slow reader may miss some. Each subscriber has a queue of buffer values,
// and a goroutine of its own to empty it. A newcomer first gets the last history values
// that were emitted. history may be 0, and must not exceed buffer.
//
// Emit and TryEmit never wait or refuse for lack of room, and run no subscriber's code
// except its discard hook.
//
// Demand: a value waits in each subscriber's queue until that one requests it. When a
// queue is full, its oldest value goes to that subscriber's discard hook (see
// flux.WithDiscard). The other subscribers are not affected.
//
// Termination: the sink's ending follows each subscriber's queued values. A subscriber
// that comes later gets the history and then that ending.
//
// Reactor: Sinks.many().replay().limit(history), with onBackpressureBuffer(buffer,
// DROP_OLDEST) and publishOn for each subscriber.
func NewBroadcast[T any](history, buffer int) *Sink[T] {
	check.NotNegative("sink.NewBroadcast", "history", history)
	check.Positive("sink.NewBroadcast", "buffer", buffer)
	if history > buffer {
		panic(fmt.Sprintf("sink.NewBroadcast: history must not exceed buffer, got %d and %d", history, buffer))
	}
	return &Sink[T]{kind: &broadcast[T]{out: stream.Broadcast[T]{History: history, Buffer: buffer}}}
}

// NewOne returns a sink for a single result, like a promise. The first value completes
// it, and every subscriber gets that value, whenever it comes. A second value is refused
// with [ErrClosed].
//
// Subscribers that are waiting get the value one after another, on the goroutine that
// emits it. Follow the sink with operators.PublishOn for one that blocks.
//
// Demand: the value waits for each subscriber's own request.
//
// Termination: completes with the value. Complete or Fail ends it without one.
//
// Reactor: Sinks.one and Sinks.empty.
func NewOne[T any]() *Sink[T] {
	return &Sink[T]{kind: &broadcast[T]{single: true, out: stream.Broadcast[T]{History: 1, Inline: true, Shared: true}}}
}

// Emit accepts v, and waits for room if the buffer is full. One waiting call is woken for
// each free place: when the subscribers stop taking values, or else once a 32nd of the
// buffer, or 32 places if that is less, is free.
//
// It returns [ErrClosed] if the sink ends first, or the cause of ctx if that ends
// while there is no room. After an error the value has not been accepted.
func (s *Sink[T]) Emit(ctx context.Context, v T) error {
	if s.unicast.pass(v) {
		return nil
	}
	return s.kind.Emit(ctx, v)
}

// TryEmit accepts v, or returns [ErrFull] or [ErrClosed]. It never waits for room. It
// may, however, be the call that runs the subscribers, and it then returns only when no
// value is left to deliver, including those of other callers.
func (s *Sink[T]) TryEmit(v T) error {
	if s.unicast.pass(v) {
		return nil
	}
	return s.kind.TryEmit(v)
}

// Complete closes the sink. Its Flux completes after the buffered values.
func (s *Sink[T]) Complete() { s.kind.Close(nil) }

// Fail closes the sink. Its Flux fails with err after the buffered values. Only
// the first call of Complete or Fail counts.
func (s *Sink[T]) Fail(err error) {
	check.NotNil("sink.Sink.Fail", "err", err != nil)
	s.kind.Close(err)
}

// Flux returns the subscribers' end of the sink.
func (s *Sink[T]) Flux() flux.Flux[T] { return flux.Flux[T](stream.NewFlux[T](s.kind)) }
