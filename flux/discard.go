package flux

import (
	"context"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// WithDiscard returns a context whose pipelines call hook with each value of
// type T that a stage accepted and will not deliver, so that it can be released
// or acknowledged. Such a value is reported exactly once. Values that a source
// never emitted, or that a function such as Map's has turned into something
// else, are not reported. A window that is discarded has its values discarded too.
//
// A context can have several hooks, such as one for each type. A hook may be called from
// any goroutine. Only a value that is pushed into a pipeline after its end, as through an
// [Emitter], reaches the hook once the terminal has returned.
//
// Reactor: Flux.doOnDiscard.
func WithDiscard[T any](ctx context.Context, hook func(T)) context.Context {
	check.NotNil("flux.WithDiscard", "hook", hook != nil)
	return env.Derive(ctx, func(e *env.Env) {
		earlier := e.Discard
		e.Discard = func(stage *env.Env, value any) {
			if v, ok := value.(T); ok {
				stage.DropError(try(func() { hook(v) }))
			}
			if earlier != nil {
				earlier(stage, value)
			} else if f, ok := value.(interface{ discardValues() }); ok {
				f.discardValues()
			}
		}
	})
}

// discardValues empties f, if it is a window that nobody has subscribed to.
func (f Flux[T]) discardValues() {
	if window, ok := stream.Flux[T](f).Source().(interface{ Discard() }); ok {
		window.Discard()
	}
}

// Discard reports v to the hooks of ctx. It is for writing sources and operators.
func Discard[T any](ctx context.Context, v T) { stream.Discard(env.Of(ctx), v) }

// WithoutDiscard returns a context whose pipelines keep values of type T from the
// hooks that ctx has. It is for writing an operator whose inner stages carry values
// that its user should never see.
func WithoutDiscard[T any](ctx context.Context) context.Context {
	return env.Derive(ctx, func(e *env.Env) {
		if hooks := e.Discard; hooks != nil {
			e.Discard = func(stage *env.Env, value any) {
				if _, hidden := value.(T); !hidden {
					hooks(stage, value)
				}
			}
		}
	})
}
