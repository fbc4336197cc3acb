package operators

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// define is flux.New for a stage of our own, which enters its scope itself.
func define[T any](attach func(context.Context, flux.Subscriber[T])) flux.Flux[T] {
	return flux.Flux[T](stream.NewFlux(stream.SourceFunc[T](attach)))
}

// lift makes an operator of a stage that is subscribed straight to its source.
func lift[T, R any](stage func(context.Context, flux.Subscriber[R]) flux.Subscriber[T]) flux.Operator[T, R] {
	return func(source flux.Flux[T]) flux.Flux[R] {
		return define(func(ctx context.Context, down flux.Subscriber[R]) { source.Attach(ctx, stage(ctx, down)) })
	}
}

// overList returns an operator like staged, except that it makes a list of a list, with derive.
func overList[T, R any](staged flux.Operator[T, R], derive func(stream.List[T]) stream.List[R]) flux.Operator[T, R] {
	return func(source flux.Flux[T]) flux.Flux[R] {
		if list := (stream.List[T]{}); list.Read(stream.Flux[T](source)) && list.Len > 0 {
			return flux.Flux[R](stream.DerivedList(derive(list), stream.Flux[R](staged(source)), panicError))
		}
		return staged(source)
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
	calling := true
	defer func() { // Deferring flux.Recover would cost two more calls for each value.
		if calling {
			err = panicError(recover())
		}
	}()
	result = fn(v)
	calling = false
	return result, nil
}

// failOnPanic deals with what recover returned after the function of r was given v.
func failOnPanic[T, R any](r *stream.Relay[R], recovered any, v T) {
	if recovered != nil {
		stream.FailOn(r, panicError(recovered), v)
	}
}

// panicError is the error for a call that did not return, given what recover did.
func panicError(recovered any) error {
	if recovered == nil {
		return env.ErrGoexit
	}
	return &flux.PanicError{Value: recovered, Stack: debug.Stack()}
}

// try is apply for a function of any other shape.
func try(fn func()) (err error) {
	calling := true
	defer func() {
		if calling {
			err = panicError(recover())
		}
	}()
	fn()
	calling = false
	return nil
}

// callHook calls a user's function whose panic cannot be passed to the subscriber.
func callHook(e *env.Env, operator string, fn func()) {
	if err := try(fn); err != nil {
		e.DropError(fmt.Errorf("operators.%s: %w", operator, err))
	}
}
