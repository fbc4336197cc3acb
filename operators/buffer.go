package operators

import (
	"context"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Buffer emits the values in slices of the given size. With 2:
//
//	source: -a-b---c-d---e-|
//	result: ---[ab]--[cd]--([e]|)
//
// Demand: size values are requested for each slice requested.
//
// Termination: when the source completes, an unfinished slice is emitted first. After
// an error or a cancel, its values go to the discard hook one by one.
//
// Reactor: Flux.buffer.
func Buffer[T any](size int) flux.Operator[T, []T] {
	check.Positive("operators.Buffer", "size", size)
	return batches[T](size, env.Never)
}

// BufferTimeout is [Buffer] that also emits a slice once wait has passed since its
// first value. With a size of 2 and 3 ticks:
//
//	source: -a-b----c--------d-|
//	result: ---[ab]----[c]-----([d]|)
//
// Demand: the source is asked for enough values to fill the slices that have been
// requested. If a slice's time is up and none is requested, it waits and goes on
// filling, so a slow subscriber gets fewer and larger slices.
//
// Termination: as Buffer. Completion follows the slices that wait.
//
// Reactor: Flux.bufferTimeout.
func BufferTimeout[T any](size int, wait time.Duration) flux.Operator[T, []T] {
	check.Positive("operators.BufferTimeout", "size", size)
	check.Positive("operators.BufferTimeout", "wait", wait)
	return batches[T](size, wait)
}

func batches[T any](size int, wait time.Duration) flux.Operator[T, []T] {
	return lift(func(ctx context.Context, down flux.Subscriber[[]T]) flux.Subscriber[T] {
		b := &buffer[T]{size: size, wait: wait}
		b.Init(ctx, b, down)
		b.timer.Task = b
		return b
	})
}

type buffer[T any] struct {
	stream.Outlet[[]T]
	size  int
	wait  time.Duration
	timer env.Timer

	open        []T
	overdue     bool  // the open slice waits only for demand
	outstanding int64 // requested from the source and not yet received
}

func (b *buffer[T]) Request(n int64) {
	b.Lock()
	b.Demand = stream.Add(b.Demand, n)
	b.sealIfWanted()
	more := stream.Multiply(n, b.size)
	if b.wait != env.Never { // Short slices have left some demand unused.
		if more = stream.Multiply(max(b.Spare(), 0), b.size); more != flux.Unbounded {
			more -= b.outstanding
		}
	}
	b.outstanding = stream.Add(b.outstanding, more)
	b.DrainAndUnlock()
	b.RequestAfterLoop(b.Up, more)
}

func (b *buffer[T]) OnNext(v T) {
	b.Lock()
	stream.Spend(&b.outstanding)
	b.appendLocked(v, len(b.open)+1 == b.size)
	b.DrainAndUnlock()
}

func (b *buffer[T]) appendLocked(v T, fills bool) {
	b.open = append(b.open, v)
	if fills || b.Ended() {
		b.seal()
	} else if len(b.open) == 1 && b.wait != env.Never {
		b.Env.After(&b.timer, b.wait)
	}
}

// seal queues the open slice. It needs the lock.
func (b *buffer[T]) seal() {
	if len(b.open) > 0 {
		b.Queue.Push(b.open)
		b.open, b.overdue = nil, false
		b.Env.Timers.Stop(&b.timer)
	}
}

// sealIfWanted needs the lock.
func (b *buffer[T]) sealIfWanted() {
	if b.overdue && b.Spare() > 0 {
		b.seal()
	}
}

func (b *buffer[T]) Run() {
	b.Lock()
	b.overdue = len(b.open) > 0 && !b.Env.Timers.Pending(&b.timer)
	b.sealIfWanted()
	b.EnterAndUnlock()
}

func (b *buffer[T]) OnComplete() {
	b.Lock()
	b.seal()
	b.End(nil)
	b.DrainAndUnlock()
}

func (b *buffer[T]) Stop() {
	b.Lock()
	b.seal()
	b.Unlock()
}

func (b *buffer[T]) Drop(values []T) {
	for _, v := range values {
		stream.Discard(b.Env, v)
	}
}
