package flux

import (
	"context"
	"sync"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
	"github.com/sluice/sluice/scheduler"
)

// FromChan emits what it receives from ch, on a goroutine that exists only while
// there is demand. Subscriptions compete for the values, as receivers do.
//
// Demand: it receives only values that have been requested, and leaves the rest in ch. It
// therefore notices that ch is closed only while there is demand.
//
// Termination: completes when ch is closed. Cancelling stops the receiving.
//
// Reactor: none; a queue drained by Flux.generate comes closest.
func FromChan[T any](ch <-chan T) Flux[T] {
	check.NotNil("flux.FromChan", "ch", ch != nil)
	return define(func(ctx context.Context, down Subscriber[T]) {
		s := &chanSource[T]{env: env.Of(ctx), ch: ch, down: down, stopped: make(chan struct{})}
		down.OnSubscribe(s)
	})
}

type chanSource[T any] struct {
	stream.Emission
	env     *env.Env
	ch      <-chan T
	down    Subscriber[T]
	stopped chan struct{}
}

func (s *chanSource[T]) Request(n int64) {
	if owed := s.Begin(n); owed > 0 && !s.Cancelled.Load() {
		s.env.Start(chanReceiver(func() { s.env.Run(func() { s.receive(owed) }) }))
	}
}

// A chanReceiver is the task of FromChan.
type chanReceiver func()

func (r chanReceiver) Run()           { r() }
func (r chanReceiver) String() string { return "flux.FromChan" }

// RequestRunsNoStage implements stream.Detached.
func (s *chanSource[T]) RequestRunsNoStage() bool { return true }

func (s *chanSource[T]) Cancel() {
	if !s.Cancelled.Swap(true) {
		close(s.stopped)
	}
}

func (s *chanSource[T]) receive(owed int64) {
	for ; owed > 0; owed = s.Subtract(owed) {
		for range owed {
			if s.Cancelled.Load() || !s.emit() {
				return
			}
		}
	}
}

func (s *chanSource[T]) emit() bool {
	var v T
	var open bool
	rejoin := s.env.Runtime.KeepPlace()
	select { // A select of one channel is much the cheaper, so it is tried first.
	case v, open = <-s.ch:
	default:
		select {
		case v, open = <-s.ch:
		case <-s.stopped:
			return false
		}
	}
	if rejoin(); open {
		s.down.OnNext(v)
	} else {
		s.down.OnComplete()
	}
	return open
}

// Chan subscribes on a new goroutine, and sends the values on an unbuffered
// channel that is closed at the ending. wait blocks until then and returns the
// error, if any. To stop early, end ctx: otherwise the goroutine waits for a
// receiver for ever.
//
// Demand: prefetches up to 256 values.
func (f Flux[T]) Chan(ctx context.Context) (values <-chan T, wait func() error) {
	out := make(chan T)
	var sender sync.WaitGroup
	var err error
	rejoin := env.RuntimeOf(ctx).KeepPlace()
	sender.Go(func() {
		defer close(out)
		rejoin()
		err = f.send(ctx, out)
	})
	return out, func() error {
		sender.Wait()
		return err
	}
}

func (f Flux[T]) send(ctx context.Context, out chan<- T) error {
	// The source runs apart from the sender, so that it keeps no value back if it blocks.
	apart := define(func(ctx context.Context, down Subscriber[T]) {
		stream.AttachOn(ctx, scheduler.NewBounded(2), f, down)
	})
	runtime := env.RuntimeOf(ctx)
	return apart.pull(ctx, func(v T) (bool, error) {
		defer runtime.KeepPlace()()
		select {
		case out <- v:
			return true, nil
		case <-ctx.Done():
			Discard(ctx, v)
			return false, context.Cause(ctx)
		}
	})
}
