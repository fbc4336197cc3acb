package operators

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/stream"
)

// Expand emits the values of the source. It then calls next with each value that it has
// emitted, oldest first, and plays the resulting Fluxes one at a time. Their values are
// expanded in the same way. That follows a chain of pages to its end, or walks a tree
// breadth first. next returns flux.Empty where there is no more.
//
//	source:  -a|
//	next(a):   -b-c|
//	next(b):       -d|
//	next(c):         |
//	next(d):         |
//	result:  -a-b-c-d|
//
// A value is kept until its turn comes, and next is called only then.
//
// Demand: passed to the Flux that is playing; what it leaves unmet goes to the next.
//
// Termination: completes when every value has been expanded. The first error, or a
// panic in next, is passed on at once.
//
// Reactor: Flux.expand.
func Expand[T any](next func(T) flux.Flux[T]) flux.Operator[T, T] {
	check.NotNil("operators.Expand", "next", next != nil)
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			e := &expand[T]{next: next}
			e.Start(env.Of(ctx), down)
			e.Play(stream.Flux[T](source), e)
		})
	}
}

type expand[T any] struct {
	stream.Chain[T]
	next       func(T) flux.Flux[T]
	unexpanded queue.Queue[T]
}

func (e *expand[T]) OnNext(v T) {
	e.unexpanded.Push(v)
	e.Chain.OnNext(v)
}

func (e *expand[T]) OnComplete() {
	if e.unexpanded.Len() == 0 {
		e.Down.OnComplete()
		return
	}
	v := e.unexpanded.Pop()
	e.Play(innerFlux(e.Env, v, flux.Defer(func(context.Context) flux.Flux[T] { return e.next(v) })), e)
}
