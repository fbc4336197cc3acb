package sink

import (
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/scheduler"
)

var (
	// ErrFull means that the buffer has no room for the value.
	ErrFull = errors.New("sink: buffer is full")
	// ErrClosed means that the sink has ended, and takes no more values.
	ErrClosed = errors.New("sink: closed")
)

// A Sink is the producer's end of a hot Flux. Its methods are safe from any
// number of goroutines, and each one's values stay in order. A subscriber may
// emit from its own callback, best with TryEmit, since Emit would wait there for
// room that only the subscriber can make.
type Sink[T any] struct{ buffer buffer[T] }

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
func NewMulticast[T any](buffer int) *Sink[T] { return newSink[T]("sink.NewMulticast", buffer) }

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
	s := newSink[T]("sink.NewUnicast", buffer)
	s.buffer.exclusive = true
	s.buffer.OnLastCancel = s.buffer.Cancel
	return s
}

// NewReplay returns a multicast sink that also remembers its last history values,
// and begins each subscription with them. While it has no subscriber, values go
// straight to that history, and the buffer stays empty.
//
// Demand: as [NewMulticast]. A subscriber holds the others back until it has
// caught up.
//
// Termination: the sink's ending follows the buffered values. A subscriber that
// comes later gets the history and then that ending.
//
// Reactor: Sinks.many().replay().limit(history).
func NewReplay[T any](history, buffer int) *Sink[T] {
	check.Positive("sink.NewReplay", "history", history)
	s := newSink[T]("sink.NewReplay", buffer)
	s.buffer.historySize = history
	return s
}

func newSink[T any](constructor string, size int) *Sink[T] {
	check.Positive(constructor, "buffer", size)
	s := &Sink[T]{}
	s.buffer.size = size
	s.buffer.Init(&s.buffer)
	return s
}

// Emit accepts v, waiting for room if need be; in a large buffer, for up to 32 places.
// It returns [ErrClosed] if the sink ends first, or the cause of ctx if that ends
// while there is no room. After an error the value has not been accepted.
func (s *Sink[T]) Emit(ctx context.Context, v T) error {
	b := &s.buffer
	b.Lock()
	for b.full() && !b.Ended() {
		room := b.enlist()
		b.Unlock()
		err := scheduler.Await(ctx, room)
		b.Lock()
		b.waiting--
		if b.full() {
			b.DrainAndUnlock() // The deliveries may have been left to this goroutine.
			if err != nil {
				return err
			}
			b.Lock()
		}
	}
	return b.offerAndUnlock(v)
}

// TryEmit accepts v, or returns [ErrFull] or [ErrClosed]. It never waits for room,
// but may deliver other callers' values for as long as they come and are requested.
func (s *Sink[T]) TryEmit(v T) error {
	s.buffer.Lock()
	return s.buffer.offerAndUnlock(v)
}

// Complete closes the sink. Its Flux completes after the buffered values.
func (s *Sink[T]) Complete() { s.buffer.close(nil) }

// Fail closes the sink. Its Flux fails with err after the buffered values. Only
// the first call of Complete or Fail counts.
func (s *Sink[T]) Fail(err error) {
	check.NotNil("sink.Sink.Fail", "err", err != nil)
	s.buffer.close(err)
}

// Flux returns the subscribers' end of the sink.
func (s *Sink[T]) Flux() flux.Flux[T] { return flux.New(s.buffer.attach) }
