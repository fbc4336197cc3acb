package flux

import (
	"context"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Unbounded is the demand that is never used up.
const Unbounded int64 = math.MaxInt64

// A Subscription is how a subscriber controls its source. Both methods are safe
// from any goroutine, and from within the subscriber's own methods.
type Subscription = interface {
	// Request asks for n more values. Demand adds up, and stops at Unbounded.
	Request(n int64)
	// Cancel asks the source to stop. A value on its way may still arrive.
	Cancel()
}

// A Subscriber receives OnSubscribe, then no more values than it has requested,
// then at most one of OnError and OnComplete. The calls never overlap, but they
// may come from different goroutines.
type Subscriber[T any] = interface {
	OnSubscribe(Subscription)
	OnNext(T)
	OnError(error)
	OnComplete()
}

// A Flux is a stream of values of type T. It only describes work, so it can be
// shared and subscribed to many times. The zero value is empty.
type Flux[T any] stream.Flux[T]

// An Operator makes one Flux from another. Package operators has Reactor's.
type Operator[T, R any] func(Flux[T]) Flux[R]

// New returns the Flux that calls attach for each subscriber. It is for writing
// sources and operators; [Create] and [FromFunc] are easier where they fit.
//
// attach must call the subscriber's OnSubscribe, keep to the rules of
// [Subscriber], and not panic: see [Recover] and [Discard].
func New[T any](attach func(context.Context, Subscriber[T])) Flux[T] {
	check.NotNil("flux.New", "attach", attach != nil)
	return define(func(ctx context.Context, down Subscriber[T]) {
		if e := env.Find(ctx); e != nil && e.Scope != nil { // attach may signal from goroutines of its own.
			down = stream.Entering(e, down)
		}
		attach(ctx, down)
	})
}

// define is New for a stage of our own, which enters its scope itself.
func define[T any](attach func(context.Context, Subscriber[T])) Flux[T] {
	return fromSource(stream.SourceFunc[T](attach))
}

func fromSource[T any](source stream.Source[T]) Flux[T] { return Flux[T](stream.NewFlux(source)) }

// Attach subscribes s as a stage of the pipeline that ctx came from. It is for
// writing operators, and adds none of the protections of [Flux.Subscribe]: it does
// not watch ctx, and once s has made a request, signals may reach it from another
// goroutine before its OnSubscribe has returned.
func (f Flux[T]) Attach(ctx context.Context, s Subscriber[T]) { stream.Flux[T](f).Attach(ctx, s) }

// Compose joins operators that keep the type of the values into one.
func Compose[T any](ops ...Operator[T, T]) Operator[T, T] {
	ops = slices.Clone(ops)
	return func(source Flux[T]) Flux[T] { return source.Transform(ops...) }
}

// Transform applies, in order, operators that keep the type of the values.
//
// Reactor: Flux.transform.
func (f Flux[T]) Transform(ops ...Operator[T, T]) Flux[T] {
	for _, op := range ops {
		check.NotNil("flux.Flux.Transform", "operator", op != nil)
		f = op(f)
	}
	return f
}
