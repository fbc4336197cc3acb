package operators

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// overList returns an operator like staged, except that it makes a list of a list, with derive.
func overList[T, R any](staged flux.Operator[T, R], derive func(stream.List[T]) stream.List[R]) flux.Operator[T, R] {
	return func(source flux.Flux[T]) flux.Flux[R] {
		if list := stream.Flux[T](source).List(); list.Len > 0 {
			return flux.Flux[R](stream.NewFlux(&derivedList[R]{derive(list), staged(source)}))
		}
		return staged(source)
	}
}

type derivedList[T any] struct {
	list   stream.List[T]
	staged flux.Flux[T] // the same values, by way of a stage
}

func (l *derivedList[T]) List() stream.List[T] { return l.list }

func (l *derivedList[T]) Attach(ctx context.Context, down flux.Subscriber[T]) {
	if stream.ReadsLists(env.Find(ctx)) {
		stream.AttachList(l.list, down, panicError)
	} else {
		l.staged.Attach(ctx, down)
	}
}
