package flux

import (
	"context"
	"iter"
	"runtime"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// FromSeq emits the values of seq, which it ranges over once per subscription. For
// an iterator that blocks, use [FromSeq2] or [Generate].
//
//	result: (abc|)
//
// Demand: seq is advanced only for a value that has been requested, while the
// goroutine that requested it waits. Its end is therefore noticed only with demand.
//
// Termination: completes when seq ends, and fails if it panics. Cancelling stops
// seq at its next value.
//
// Reactor: Flux.fromIterable, Flux.fromStream and Flux.generate.
func FromSeq[T any](seq iter.Seq[T]) Flux[T] {
	check.NotNil("flux.FromSeq", "seq", seq != nil)
	return define(func(ctx context.Context, down Subscriber[T]) {
		down.OnSubscribe(&seqSource[T]{env: env.Of(ctx), down: down, seq: seq})
	})
}

// seqSource ranges directly under unbounded demand. Otherwise the iterator must be
// able to pause, so it gets a goroutine, which runs only while a requester waits
// for it. iter.Pull would do that too, but it kills the process if it is resumed
// from a goroutine that is locked to another thread.
type seqSource[T any] struct {
	stream.Emission
	env  *env.Env
	down Subscriber[T]
	seq  iter.Seq[T]

	owed, sent int64
	resume     chan int64 // nil unless the iterator has a goroutine
	paused     chan bool  // false if a function ended that goroutine
}

func (s *seqSource[T]) Request(n int64) {
	owed := s.Begin(n)
	if owed == 0 || s.resume == nil && s.Cancelled.Load() {
		return
	}
	if s.env.Scope.Enter() { // If it is over, the iterator has only to return.
		defer s.env.Scope.Leave()
	}
	switch {
	case s.resume != nil:
		s.resume <- owed
	case owed == Unbounded:
		s.iterate(owed)
		return
	default:
		s.resume, s.paused = make(chan int64), make(chan bool)
		go s.iterateApart(owed)
	}
	if alive := <-s.paused; !alive {
		runtime.Goexit() // The function would have run on this goroutine.
	}
}

// Cancel wakes an iterator that has paused, so that it can return.
func (s *seqSource[T]) Cancel() {
	s.Cancelled.Store(true)
	s.Request(1)
}

func (s *seqSource[T]) iterateApart(owed int64) {
	returned := false
	defer func() { s.paused <- returned }()
	s.iterate(owed)
	returned = true
}

func (s *seqSource[T]) iterate(owed int64) {
	s.owed = owed
	if err := s.rangeOver(); s.Cancelled.Load() {
		s.env.DropError(err)
	} else {
		stream.Finish(s.down, err)
	}
}

func (s *seqSource[T]) rangeOver() (err error) {
	defer Recover(&err)
	for v := range s.seq {
		s.down.OnNext(v)
		if s.sent++; s.sent == s.owed {
			s.awaitDemand()
		}
		if s.Cancelled.Load() {
			break
		}
	}
	return nil
}

func (s *seqSource[T]) awaitDemand() {
	if s.owed, s.sent = s.Subtract(s.sent), 0; s.owed == 0 {
		s.paused <- true
		s.owed = <-s.resume
	}
}
