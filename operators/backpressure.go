package operators

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// unboundedReader is an Outlet that reads its source without limit.
type unboundedReader[T any] struct{ stream.Outlet[T] }

func (g *unboundedReader[T]) OnSubscribe(up flux.Subscription) {
	g.Outlet.OnSubscribe(up)
	up.Request(flux.Unbounded)
}

// OnBackpressureBuffer queues up to n values that come without demand. With n = 2,
// where demand shows each request:
//
//	source: -a-b-c-d
//	demand: 1--------11
//	result: -a-------b(c#)
//
// Demand: the source is read without limit.
//
// Termination: one value too many is discarded, cancels the source, and fails the
// Flux with flux.ErrOverflow. Every ending follows the queued values.
//
// Reactor: Flux.onBackpressureBuffer.
func OnBackpressureBuffer[T any](n int) flux.Operator[T, T] {
	check.Positive("operators.OnBackpressureBuffer", "n", n)
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		b := &backpressureBuffer[T]{size: int64(n)}
		b.Init(ctx, b, down)
		return b
	})
}

type backpressureBuffer[T any] struct {
	unboundedReader[T]
	size int64
}

func (b *backpressureBuffer[T]) OnNext(v T) {
	b.Lock()
	ended := b.Ended()
	if !ended && b.Spare() > -b.size {
		b.Queue.Push(v)
		b.DrainAndUnlock()
		return
	}
	b.Unlock()
	b.Drop(v)
	if !ended {
		err := fmt.Errorf("operators.OnBackpressureBuffer: %w: more than %d values came without demand", flux.ErrOverflow, b.size)
		b.Env.SetCause(err)
		b.Up.Cancel()
		b.OnError(err)
	}
}

func (b *backpressureBuffer[T]) OnError(err error) { b.EndAfterQueue(err) }

// OnBackpressureDrop discards values that come without demand.
//
//	source: -a-b-c-d-|
//	demand: 1-----1
//	result: -a-----d-|
//
// Demand: the source is read without limit.
//
// Termination: with the source.
//
// Reactor: Flux.onBackpressureDrop.
func OnBackpressureDrop[T any]() flux.Operator[T, T] {
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		d := &backpressureDrop[T]{}
		d.Init(ctx, d, down)
		return d
	})
}

type backpressureDrop[T any] struct{ unboundedReader[T] }

func (d *backpressureDrop[T]) OnNext(v T) {
	d.Lock()
	if d.Spare() <= 0 {
		d.Unlock()
		d.Drop(v)
		return
	}
	d.Queue.Push(v)
	d.DrainAndUnlock()
}

// OnBackpressureLatest keeps the latest value that came without demand, and
// discards the one that it replaces.
//
//	source: -a-b-c-----|
//	demand: 1-------1
//	result: -a------c--|
//
// Demand: the source is read without limit.
//
// Termination: completion follows the kept value. An error discards it.
//
// Reactor: Flux.onBackpressureLatest.
func OnBackpressureLatest[T any]() flux.Operator[T, T] {
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		l := &backpressureLatest[T]{}
		l.Init(ctx, l, down)
		return l
	})
}

type backpressureLatest[T any] struct{ sampler[T] }

func (l *backpressureLatest[T]) OnNext(v T) {
	l.Lock()
	l.replaceAndUnlock(v, true)
}
