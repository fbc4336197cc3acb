package operators

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// A derivedList is what Map or Filter makes of a list: see stream.AttachList.
type derivedList[T, R any] struct {
	source stream.FluxSource[T]
	length int
	staged flux.Flux[R] // the same values, by way of a stage
}

// overList returns an operator like staged, except that it makes a list of a list.
func overList[T, R any](staged flux.Operator[T, R], derive func(derivedList[T, R]) stream.FluxSource[R]) flux.Operator[T, R] {
	return func(source flux.Flux[T]) flux.Flux[R] {
		list := stream.Flux[T](source)
		if length := list.Len(); length > 0 {
			return flux.Flux[R](stream.NewFlux(derive(derivedList[T, R]{list.Source(), length, staged(source)})))
		}
		return staged(source)
	}
}

func (l *derivedList[T, R]) Len() int { return l.length }

func (l *derivedList[T, R]) attach(ctx context.Context, list stream.FluxSource[R], down flux.Subscriber[R]) {
	if stream.ReadsLists(env.Find(ctx)) {
		stream.AttachList(list, down, panicError)
	} else {
		l.staged.Attach(ctx, down)
	}
}

type mappedList[T, R any] struct {
	derivedList[T, R]
	fn func(T) R
}

func (l *mappedList[T, R]) Attach(ctx context.Context, down flux.Subscriber[R]) {
	l.attach(ctx, l, down)
}

func (l *mappedList[T, R]) At(i int) (result R, ok bool) {
	if v, ok := l.source.At(i); ok {
		return l.fn(v), true
	}
	return result, false
}

type filteredList[T any] struct {
	derivedList[T, T]
	keep func(T) bool
}

func (l *filteredList[T]) Attach(ctx context.Context, down flux.Subscriber[T]) {
	l.attach(ctx, l, down)
}

func (l *filteredList[T]) At(i int) (T, bool) {
	v, ok := l.source.At(i)
	return v, ok && l.keep(v)
}
