package operators

import (
	"context"
	"log/slog"
	"runtime/debug"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/stream"
)

// lift makes an operator of a stage that is subscribed straight to its source.
func lift[T, R any](stage func(context.Context, flux.Subscriber[R]) flux.Subscriber[T]) flux.Operator[T, R] {
	return func(source flux.Flux[T]) flux.Flux[R] {
		return flux.New(func(ctx context.Context, down flux.Subscriber[R]) { source.Attach(ctx, stage(ctx, down)) })
	}
}

// stateful builds an operator anew for each subscription.
func stateful[T, R any](build func(context.Context) flux.Operator[T, R]) flux.Operator[T, R] {
	return func(source flux.Flux[T]) flux.Flux[R] {
		return flux.Defer(func(ctx context.Context) flux.Flux[R] { return build(ctx)(source) })
	}
}

// apply calls a user's function, and returns its panic as an error.
func apply[T, R any](fn func(T) R, v T) (result R, err error) {
	defer flux.Recover(&err)
	return fn(v), nil
}

// shieldedRelay is a Relay that calls a function with each value, and leaves its panic
// to the source where it can: see stream.Shieldable.
type shieldedRelay[T, R any] struct {
	stream.Relay[R]
	stream.Shield[T]
}

func (r *shieldedRelay[T, R]) Below() any { return r.Down }

func (r *shieldedRelay[T, R]) Panicked(recovered any) { r.failOnPanic(recovered, r.TakeInput()) }

// failOnPanic deals with what recover returned after the function was given v.
func (r *shieldedRelay[T, R]) failOnPanic(recovered any, v T) {
	if recovered != nil {
		stream.FailOn(&r.Relay, panicError(recovered), v)
	}
}

func panicError(recovered any) error { return &flux.PanicError{Value: recovered, Stack: debug.Stack()} }

// try is apply for a function of any other shape.
func try(fn func()) (err error) {
	defer flux.Recover(&err)
	fn()
	return nil
}

// tryOrLog calls a user's function when no subscriber is left to hear of its panic.
func tryOrLog(ctx context.Context, operator string, fn func()) {
	if err := try(fn); err != nil {
		slog.ErrorContext(ctx, "operators: a callback panicked", "operator", operator, "error", err)
	}
}
