package operators

import (
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// OnErrorResume calls fn if the source fails, and continues with the Flux that it
// returns. To let an error through, return flux.Error of it.
//
//	source: -a-#
//	other:     -b-|
//	result: -a--b-|
//
// Demand: passed on; what the source leaves unmet goes to the fallback.
//
// Termination: with the source if it completes, otherwise with the fallback.
//
// Reactor: Flux.onErrorResume.
func OnErrorResume[T any](fn func(error) flux.Flux[T]) flux.Operator[T, T] {
	check.NotNil("operators.OnErrorResume", "fn", fn != nil)
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			r := &resume[T]{fallback: fn}
			r.Start(env.Of(ctx).Inner(), down)
			r.Play(stream.Flux[T](source), r)
		})
	}
}

type resume[T any] struct {
	stream.Chain[T]
	fallback func(error) flux.Flux[T] // nil once it is playing
}

func (r *resume[T]) OnError(cause error) {
	if r.fallback == nil {
		r.Down.OnError(cause)
		return
	}
	if r.Catch(cause) == nil {
		return
	}
	next, err := apply(r.fallback, cause)
	if r.fallback = nil; err != nil {
		next = flux.Error[T](errors.Join(err, cause))
	}
	next.Attach(r.Env, r) // Unlike Play, this does not wait for the work of the source to end.
}

// OnErrorReturn emits value and completes if the source fails. Given targets, it
// acts only on an error that matches one, as [errors.Is] judges. With x:
//
//	source: -a-#
//	result: -a-(x|)
//
// Demand: passed on. The value waits for demand.
//
// Termination: completes, unless the error matches no target.
//
// Reactor: Flux.onErrorReturn.
func OnErrorReturn[T any](value T, targets ...error) flux.Operator[T, T] {
	return resumeOn(targets, flux.Just(value))
}

// OnErrorComplete completes if the source fails. Given targets, it acts only on
// an error that matches one, as [errors.Is] judges.
//
//	source: -a-#
//	result: -a-|
//
// Demand: passed on.
//
// Termination: completes, unless the error matches no target.
//
// Reactor: Flux.onErrorComplete.
func OnErrorComplete[T any](targets ...error) flux.Operator[T, T] {
	return resumeOn(targets, flux.Empty[T]())
}

func resumeOn[T any](targets []error, fallback flux.Flux[T]) flux.Operator[T, T] {
	return OnErrorResume(func(err error) flux.Flux[T] {
		for _, target := range targets {
			if errors.Is(err, target) {
				return fallback
			}
		}
		if len(targets) == 0 {
			return fallback
		}
		return flux.Error[T](err)
	})
}

// OnErrorMap replaces the source's error with what fn returns for it. If that is nil,
// the error stays as it is.
//
//	source: -a-#
//	result: -a-#
//
// Demand: passed on.
//
// Termination: with the source.
//
// Reactor: Flux.onErrorMap.
func OnErrorMap[T any](fn func(error) error) flux.Operator[T, T] {
	check.NotNil("operators.OnErrorMap", "fn", fn != nil)
	return OnErrorResume(func(err error) flux.Flux[T] {
		if mapped := fn(err); mapped != nil {
			err = mapped
		}
		return flux.Error[T](err)
	})
}

// OnErrorContinue makes the stages above it skip a value that their function fails
// on, and tell fn of the error and the value. Here a [TryMap] above it fails for b:
//
//	source: -a-b-c-|
//	result: -A---C-|
//
// It covers the stages above it, including the rails of a [ParallelFlux], as far up as
// the nearest Retry or OnError operator. An inner Flux that fails counts as one skipped
// value, and the stages inside it are not touched. fn may be called from several
// goroutines at once. If it panics, the terminal returns that in the end.
//
// Demand: passed on, with one more for each value skipped.
//
// Termination: an error that no one value caused, such as the source's own or a
// timeout, still ends the Flux.
//
// Reactor: Flux.onErrorContinue, which also reaches into inner Fluxes.
func OnErrorContinue[T any](fn func(err error, value any)) flux.Operator[T, T] {
	check.NotNil("operators.OnErrorContinue", "fn", fn != nil)
	return withEnv[T](func(ctx context.Context) *env.Env {
		return env.Derive(env.Of(ctx), func(e *env.Env) {
			e.Skip = func(err error, value any) { callHook(e, "OnErrorContinue", func() { fn(err, value) }) }
		})
	})
}

// OnErrorStop keeps an [OnErrorContinue] further down from reaching the stages
// above it. Here a [TryMap] above it fails for b:
//
//	source: -a-b-c-|
//	result: -A-#
//
// Demand: passed on.
//
// Termination: with the source.
//
// Reactor: Flux.onErrorStop.
func OnErrorStop[T any]() flux.Operator[T, T] {
	return withEnv[T](func(ctx context.Context) *env.Env { return env.Of(ctx).Inner() })
}

func withEnv[T any](above func(context.Context) *env.Env) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) { source.Attach(above(ctx), down) })
	}
}

// innerFlux returns f, the inner Flux that a stage which has e has made of v. If
// OnErrorContinue covers the stage, the error of f is reported and counts as completion.
func innerFlux[T, R any](e *env.Env, v T, f flux.Flux[R]) stream.Flux[R] {
	if e.Skip == nil {
		return stream.Flux[R](f)
	}
	kept := v // Only this copy escapes.
	return stream.Flux[R](define(func(ctx context.Context, down flux.Subscriber[R]) {
		s := &skipping[T, R]{Subscriber: down, value: kept}
		f.Attach(s.above.Init(env.Of(ctx).Inner()), s)
	}))
}

type skipping[T, R any] struct {
	flux.Subscriber[R]
	above env.Catcher
	value T
}

func (s *skipping[T, R]) OnError(err error) {
	s.above.Env.Fail(err)
	s.above.Env.SkipInner(err, s.value)
	s.OnComplete()
}
