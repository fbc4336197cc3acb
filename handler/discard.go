package handler

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/keys"
)

// hideOurTypes keeps what our stages carry from a user's discard hook, which may take
// values of any type. Other types still reach it, from the source or from a pipeline
// that Handle starts.
func hideOurTypes[T any](stages flux.Flux[T]) flux.Flux[T] {
	return stages.Transform(
		withContext[T](flux.WithoutDiscard[*event]),
		withContext[T](flux.WithoutDiscard[keys.Group]),
	)
}

// withContext changes the context of the stages above it.
func withContext[T any](change func(context.Context) context.Context) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] {
		return flux.New(func(ctx context.Context, down flux.Subscriber[T]) { source.Attach(change(ctx), down) })
	}
}
