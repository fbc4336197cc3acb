package operators

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
)

// Reduce keeps a running result, which starts as seed and is updated by fn for each
// value. It emits that result when the source completes. Every subscription starts from
// seed, so fn must not change what seed refers to. Here it adds, from 0:
//
//	source: -1-2-3-|
//	result: -------(6|)
//
// Demand: the first request reads the source without limit.
//
// Termination: completes with the result, which for an empty source is seed.
//
// Reactor: Flux.reduce.
func Reduce[T, A any](seed A, fn func(A, T) A) flux.Operator[T, A] {
	check.NotNil("operators.Reduce", "fn", fn != nil)
	return lift(func(ctx context.Context, down flux.Subscriber[A]) flux.Subscriber[T] {
		r := &reduce[T, A]{sum: seed, fn: fn}
		r.Init(ctx, r, down)
		return r
	})
}

type reduce[T, A any] struct {
	stream.Outlet[A]
	sum     A
	fn      func(A, T) A
	reading atomic.Bool
	halted  atomic.Bool
}

func (r *reduce[T, A]) Request(n int64) {
	r.Outlet.Request(n)
	if !r.reading.Swap(true) {
		r.Up.Request(flux.Unbounded)
	}
}

func (r *reduce[T, A]) OnNext(v T) {
	if r.halted.Load() {
		stream.Discard(r.Env, v)
		return
	}
	calling := true
	defer func() {
		if calling {
			r.failOnPanic(recover(), v)
		}
	}()
	r.sum = r.fn(r.sum, v)
	calling = false
}

func (r *reduce[T, A]) failOnPanic(recovered any, v T) {
	if err := panicError(recovered); recovered != nil && !stream.Skip(r.Env, err, v) {
		r.Fail(err)
	}
}

func (r *reduce[T, A]) OnComplete() {
	r.Lock()
	if !r.Ended() {
		r.Queue.Push(r.sum)
		r.End(nil)
	}
	r.DrainAndUnlock()
}

func (r *reduce[T, A]) Stop() { r.halted.Store(true) }

// Scan is like [Reduce], but emits seed and then the running result after each value.
// Here it adds, from 0:
//
//	source: --1-2-3-|
//	result: 0-1-3-6-|
//
// Demand: the source is subscribed once seed has been emitted; then passed on.
//
// Termination: with the source, or on a panic in fn.
//
// Reactor: Flux.scan with an initial value.
func Scan[T, A any](seed A, fn func(A, T) A) flux.Operator[T, A] {
	check.NotNil("operators.Scan", "fn", fn != nil)
	return stateful(func(context.Context) flux.Operator[T, A] {
		sum := seed
		fold := Map(func(v T) A {
			sum = fn(sum, v)
			return sum
		})
		return func(source flux.Flux[T]) flux.Flux[A] { return flux.Concat(flux.Just(seed), fold(source)) }
	})
}

// Count emits the number of values when the source completes.
//
//	source: -a-b-c-|
//	result: -------(3|)
//
// Demand: as [Reduce].
//
// Termination: completes with the number.
//
// Reactor: Flux.count.
func Count[T any]() flux.Operator[T, int] { return Reduce(0, func(n int, _ T) int { return n + 1 }) }

// CollectList emits all the values as one slice when the source completes.
//
//	source: -a-b-|
//	result: -----([ab]|)
//
// Demand: as [Reduce].
//
// Termination: completes with the slice, which for an empty source is empty.
//
// Reactor: Flux.collectList.
func CollectList[T any]() flux.Operator[T, []T] {
	return func(source flux.Flux[T]) flux.Flux[[]T] {
		return flux.Pipe2(source, Buffer[T](math.MaxInt), DefaultIfEmpty([]T{}))
	}
}
