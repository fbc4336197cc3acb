package flux

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Zip3 is [Zip] for three sources.
//
//	first:  -a---b-----------|
//	second: --1------2-------|
//	third:  ---x------y------|
//	result: ---[a1x]--[b2y]--|
//
// Demand: prefetches up to 64 values from each source.
//
// Termination: as Zip.
//
// Reactor: Flux.zip and Mono.zip.
func Zip3[A, B, C, R any](a Flux[A], b Flux[B], c Flux[C], combine func(A, B, C) R) Flux[R] {
	check.NotNil("flux.Zip3", "combine", combine != nil)
	firstTwo := Zip(a, b, func(a A, b B) partialPair[A, B] { return partialPair[A, B]{a, b} })
	return discardingParts(Zip(firstTwo, c, func(p partialPair[A, B], c C) R { return combine(p.a, p.b, c) }))
}

// ZipSlice is [Zip] for any number of sources of one type. It emits a slice of their
// first values, in the order of the sources, then one of their second values, and so on.
//
//	first:  -a---b-----------|
//	second: --1------2-------|
//	third:  ---x------y------|
//	result: ---[a1x]--[b2y]--|
//
// Demand: prefetches 32 values from each source, and 32 more each time that the
// number of sources doubles.
//
// Termination: as Zip. With no sources, it completes at once.
//
// Reactor: Flux.zip and Mono.zip of an Iterable.
func ZipSlice[T any](sources []Flux[T]) Flux[[]T] {
	if len(sources) == 0 {
		return Empty[[]T]()
	}
	return discardingParts(zipHalves[[]T](sources))
}

func zipHalves[S ~[]T, T any](sources []Flux[T]) Flux[S] {
	if only := sources[0]; len(sources) == 1 {
		return define(func(ctx context.Context, down Subscriber[S]) {
			only.Attach(ctx, &singletons[S, T]{stream.NewRelay(ctx, down)})
		})
	}
	half := len(sources) / 2
	return Zip(zipHalves[partialSlice[T]](sources[:half]), zipHalves[partialSlice[T]](sources[half:]),
		func(a, b partialSlice[T]) S { return S(slices.Concat(a, b)) })
}

// singletons puts each value in a slice of its own.
type singletons[S ~[]T, T any] struct{ stream.Relay[S] }

func (s *singletons[S, T]) OnNext(v T) { s.Down.OnNext(S{v}) }

// A partial holds values of some of a zip's sources, on their way to meet the rest.
type partial interface{ discardParts(*env.Env) }

type partialPair[A, B any] struct {
	a A
	b B
}

func (p partialPair[A, B]) discardParts(e *env.Env) {
	stream.Discard(e, p.a)
	stream.Discard(e, p.b)
}

type partialSlice[T any] []T

func (p partialSlice[T]) discardParts(e *env.Env) {
	for _, v := range p {
		stream.Discard(e, v)
	}
}

// discardingParts makes f report a discarded partial as the values in it, which are
// what the user's hooks know.
func discardingParts[T any](f Flux[T]) Flux[T] {
	return define(func(ctx context.Context, down Subscriber[T]) {
		outer := env.Of(ctx)
		f.Attach(env.Derive(outer, func(e *env.Env) {
			e.Discard = func(_ *env.Env, v any) {
				if p, ok := v.(partial); ok {
					p.discardParts(outer)
				} else {
					stream.Discard(outer, v)
				}
			}
		}), down)
	})
}
