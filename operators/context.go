package operators

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
)

// ContextWrite adds values to the context that the stages above it are given. For
// each subscription it calls change with the context from below.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Only the values of change's result are used, and the hooks of flux.WithDiscard. A
// deadline, a cancel or another clock has no effect: use [Timeout] or [TakeUntilOther]
// to end a Flux.
//
// Demand: passed on.
//
// Termination: with the source, or on a panic in change.
//
// Reactor: Flux.contextWrite.
func ContextWrite[T any](change func(context.Context) context.Context) flux.Operator[T, T] {
	check.NotNil("operators.ContextWrite", "change", change != nil)
	return stateful(func(below context.Context) flux.Operator[T, T] {
		changed := change(below)
		check.NotNil("operators.ContextWrite", "the result of change", changed != nil)
		above := env.Derive(withValues{env.Of(below), context.WithoutCancel(changed)}, func(e *env.Env) {
			if hooks := env.Find(changed); hooks != nil && hooks.Discard != nil {
				e.Discard = hooks.Discard
			}
		})
		return withEnv[T](func(context.Context) *env.Env { return above })
	})
}

// withValues is the embedded context with more values. Its ending, its cause and its
// pipeline stay its own.
type withValues struct {
	context.Context                 //nolint:containedctx // It is a context.
	values          context.Context //nolint:containedctx // As above.
}

func (w withValues) Value(key any) any {
	switch v := w.values.Value(key); v.(type) {
	case nil, *env.Env:
		return w.Context.Value(key)
	default:
		return v
	}
}
