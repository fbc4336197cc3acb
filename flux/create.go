package flux

import (
	"context"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// Create adapts an API of callbacks. It calls start for each subscription, with
// an [Emitter] that may be kept and used from any goroutine. The context given to
// start ends with the subscription, which is the signal to unregister. start runs on
// the goroutine that subscribes, so for a loop that blocks, use [Generate].
//
//	result: -a-b-|
//
// Demand: values wait for it in a queue with no limit. To slow the producer down,
// use a sink; to set a limit, follow with an OnBackpressure operator.
//
// Termination: the Emitter's ending, an error too, follows the queued values. So
// does the error for a panic in start.
//
// Reactor: Flux.create with OverflowStrategy.BUFFER.
func Create[T any](start func(ctx context.Context, out *Emitter[T])) Flux[T] {
	check.NotNil("flux.Create", "start", start != nil)
	return define(func(ctx context.Context, down Subscriber[T]) {
		out := &Emitter[T]{}
		source := &out.source
		source.Init(ctx, source, down)
		ctx, source.unregister = context.WithCancelCause(source.Env)
		source.OnSubscribe(nil)
		if err := try(func() { start(ctx, out) }); err != nil {
			out.Fail(err)
		}
	})
}

// An Emitter feeds one subscription to [Create]. Its methods are safe from any
// goroutine, and never wait for demand.
type Emitter[T any] struct{ source created[T] }

// Next emits v. After an ending or a cancel, it discards v.
func (e *Emitter[T]) Next(v T) {
	s := &e.source
	s.Lock()
	if s.Ended() {
		s.Unlock()
		s.Drop(v)
		return
	}
	s.Queue.Push(v)
	s.EnterAndUnlock()
}

// Complete ends the Flux once the queued values have been emitted.
func (e *Emitter[T]) Complete() { e.source.end(nil) }

// Fail ends the Flux with err once the queued values have been emitted.
func (e *Emitter[T]) Fail(err error) {
	check.NotNil("flux.Emitter.Fail", "err", err != nil)
	e.source.end(err)
}

type created[T any] struct {
	stream.Outlet[T]
	unregister context.CancelCauseFunc
}

func (c *created[T]) end(err error) {
	if !c.Env.Run(func() { c.EndAfterQueue(err) }) {
		c.Env.DropError(err)
	}
}

func (c *created[T]) Stop() { c.unregister(c.Env.Cause()) }

func (c *created[T]) Finish(err error) {
	c.unregister(nil)
	c.Outlet.Finish(err)
}
