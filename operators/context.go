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
// Only the values of change's result are used. A deadline or a cancel that change adds
// has no effect: use [Timeout] or [TakeUntilOther] to end a Flux.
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
		above := env.Of(withValues{below, context.WithoutCancel(changed)})
		return withEnv[T](func(context.Context) *env.Env { return above })
	})
}

// withValues ends with the embedded context, and looks for a value there last. That is
// also how context.Cause finds the embedded context's cause.
type withValues struct {
	context.Context                 //nolint:containedctx // It is a context.
	values          context.Context //nolint:containedctx // As above.
}

func (w withValues) Value(key any) any {
	if v := w.values.Value(key); v != nil {
		return v
	}
	return w.Context.Value(key)
}
