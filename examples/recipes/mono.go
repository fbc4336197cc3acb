package main

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// A Mono is a Flux that has at most one value. These are its methods that Sluice has no name for.

// justOrEmpty is Mono.justOrEmpty.
func justOrEmpty[T any](v *T) flux.Flux[T] {
	if v == nil {
		return flux.Empty[T]()
	}
	return flux.Just(*v)
}

// fromRunnable is Mono.fromRunnable. The function may block.
func fromRunnable(run func(context.Context) error) flux.Flux[struct{}] {
	call := flux.Go(func(ctx context.Context) (struct{}, error) { return struct{}{}, run(ctx) })
	return onFirstRequest(then(call))
}

// then is then(): it gives only the ending of f, as a Mono<Void>.
func then[T any](f flux.Flux[T]) flux.Flux[struct{}] {
	return flux.Pipe(f, operators.Then[T](flux.Empty[struct{}]()))
}

// thenReturn is Mono.thenReturn.
func thenReturn[T, R any](f flux.Flux[T], v R) flux.Flux[R] {
	return flux.Pipe(f, operators.Then[T](flux.Just(v)))
}

// when is Mono.when, and Mono.and.
func when[A, B any](a flux.Flux[A], b flux.Flux[B]) flux.Flux[struct{}] {
	return onFirstRequest(flux.Merge(then(a), then(b)))
}

// whenDelayError is Mono.whenDelayError.
func whenDelayError[A, B any](a flux.Flux[A], b flux.Flux[B]) flux.Flux[struct{}] {
	return onFirstRequest(flux.MergeDelayError(then(a), then(b)))
}

// monoZip is Mono.zip, and Mono.zipWith. Unlike flux.Zip, it starts nothing until its
// result is requested, and lets a side that has given its value complete.
func monoZip[A, B, R any](a flux.Flux[A], b flux.Flux[B], combine func(A, B) R) flux.Flux[R] {
	return onFirstRequest(flux.Zip(singleOrEmpty(a), singleOrEmpty(b), combine))
}

// zipWhen is Mono.zipWhen.
func zipWhen[A, B, R any](f flux.Flux[A], next func(A) flux.Flux[B], combine func(A, B) R) flux.Flux[R] {
	return flux.Pipe(f, operators.ConcatMap(func(a A) flux.Flux[R] {
		return flux.Pipe(next(a), operators.Map(func(b B) R { return combine(a, b) }))
	}))
}

// doOnSuccess is Mono.doOnSuccess: fn gets the value, or nil if there is none.
func doOnSuccess[T any](f flux.Flux[T], fn func(*T)) flux.Flux[T] {
	empty := flux.Empty[T]().Transform(operators.DoOnComplete[T](func() { fn(nil) }))
	return f.Transform(operators.DoOnNext(func(v T) { fn(&v) }), operators.SwitchIfEmpty(empty))
}

// next is Flux.next, and Mono.from of a Flux. Unlike Take, it cancels f before it emits.
// Mono.from of a Mono cancels nothing, so that is the Flux itself.
func next[T any](f flux.Flux[T]) flux.Flux[T] {
	return singleOrEmpty(f.Transform(operators.Take[T](1)))
}

// singleOrEmpty is Flux.singleOrEmpty. It emits the value only once f has completed.
func singleOrEmpty[T any](f flux.Flux[T]) flux.Flux[T] {
	return flux.Pipe3(f, operators.Take[T](2), operators.Buffer[T](2), operators.ConcatMap(func(values []T) flux.Flux[T] {
		return flux.FromSlice(values).Transform(operators.Single[T]())
	}))
}

// onFirstRequest subscribes to f only when something is requested, as a Mono's combinators do.
func onFirstRequest[T any](f flux.Flux[T]) flux.Flux[T] {
	return flux.Pipe(flux.Just(f), operators.ConcatMap(func(f flux.Flux[T]) flux.Flux[T] { return f }))
}
