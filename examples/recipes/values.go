package main

import (
	"context"
	"math"
	"slices"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// These recipes change or collect values. Those with state make it inside flux.Defer,
// so that each subscription has its own.

// flatMapIterable is Flux.flatMapIterable.
func flatMapIterable[T, R any](f flux.Flux[T], fn func(T) []R) flux.Flux[R] {
	return flux.Pipe(f, operators.ConcatMap(func(v T) flux.Flux[R] { return each(fn(v)) }))
}

// each is flux.FromSlice, except that the values which a cancel leaves over reach the discard hook.
func each[T any](values []T) flux.Flux[T] {
	return flux.Create(func(_ context.Context, out *flux.Emitter[T]) {
		for _, v := range values {
			out.Next(v)
		}
		out.Complete()
	})
}

// ofType is Flux.ofType.
func ofType[R, T any](f flux.Flux[T]) flux.Flux[R] {
	isR := func(v T) bool { _, ok := any(v).(R); return ok }
	return flux.Pipe2(f, operators.Filter(isR), operators.Map(func(v T) R { return any(v).(R) }))
}

// index is Flux.index.
func index[T, R any](f flux.Flux[T], combine func(int, T) R) flux.Flux[R] {
	return flux.Defer(func(context.Context) flux.Flux[R] {
		i := -1
		return flux.Pipe(f, operators.Map(func(v T) R { i++; return combine(i, v) }))
	})
}

// scan is Flux.scan with no seed: the first value takes its place.
func scan[T any](f flux.Flux[T], fn func(sum, v T) T) flux.Flux[T] {
	return flux.Defer(func(context.Context) flux.Flux[T] {
		var sum *T
		return f.Transform(operators.Map(func(v T) T {
			if sum != nil {
				v = fn(*sum, v)
			}
			sum = &v
			return v
		}))
	})
}

// reduce is Flux.reduce with no seed. It is empty if f is.
func reduce[T any](f flux.Flux[T], fn func(sum, v T) T) flux.Flux[T] {
	return flux.Defer(func(context.Context) flux.Flux[T] {
		var sum *T
		remember := operators.Handle(func(v T, _ *operators.SynchronousSink[T]) { sum = &v })
		return flux.Concat(remember(scan(f, fn)), flux.Defer(func(context.Context) flux.Flux[T] { return justOrEmpty(sum) }))
	})
}

// takeLast is Flux.takeLast. The values that it leaves out go to the discard hook.
func takeLast[T any](f flux.Flux[T], n int) flux.Flux[T] {
	return flux.Defer(func(ctx context.Context) flux.Flux[T] {
		var last []T
		remember := operators.Handle(func(v T, _ *operators.SynchronousSink[T]) {
			if last = append(last, v); len(last) > n {
				flux.Discard(ctx, last[0])
				last = last[1:]
			}
		})
		return f.Transform(remember, operators.Then[T](flux.Defer(func(context.Context) flux.Flux[T] { return each(last) })))
	})
}

// collectMap is Flux.collectMap. Flux.collect and Flux.reduceWith have the same shape.
func collectMap[T any, K comparable](f flux.Flux[T], key func(T) K) flux.Flux[map[K]T] {
	return flux.Defer(func(context.Context) flux.Flux[map[K]T] {
		return flux.Pipe(f, operators.Reduce(map[K]T{}, func(m map[K]T, v T) map[K]T { m[key(v)] = v; return m }))
	})
}

// collectSortedList is Flux.collectSortedList.
func collectSortedList[T any](f flux.Flux[T], compare func(a, b T) int) flux.Flux[[]T] {
	return flux.Pipe2(f, operators.CollectList[T](), operators.DoOnNext(func(all []T) { slices.SortStableFunc(all, compare) }))
}

// sort is Flux.sort.
func sort[T any](f flux.Flux[T], compare func(a, b T) int) flux.Flux[T] {
	return flux.Pipe2(f, operators.Buffer[T](math.MaxInt), operators.SwitchMap(func(all []T) flux.Flux[T] {
		slices.SortStableFunc(all, compare)
		return each(all)
	}))
}

// hasElements is Flux.hasElements, and Mono.hasElement. For Flux.any, filter f first.
func hasElements[T any](f flux.Flux[T]) flux.Flux[bool] {
	return flux.Defer(func(ctx context.Context) flux.Flux[bool] {
		return flux.Pipe2(f, operators.Take[T](1), operators.Reduce(false, func(_ bool, v T) bool {
			flux.Discard(ctx, v)
			return true
		}))
	})
}
