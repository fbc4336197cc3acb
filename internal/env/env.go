// Package env is what a context carries for Sluice: the runtime (real or
// virtual), the pipeline with its timers, and the hooks.
package env

import (
	"context"
	"sync/atomic"
	"time"
)

// Env is a context with Sluice's values at hand, so that a stage stores one
// pointer and searches for nothing.
type Env struct {
	context.Context //nolint:containedctx // It is a context.
	*Settings

	inner *Env
	below *Env // the Env that this one was derived from, in the same pipeline
	cause atomic.Pointer[error]
}

// Settings are the values of an Env. They do not change once it has been made.
type Settings struct {
	Runtime  Runtime
	Timers   Timers           // nil outside a pipeline
	Pipeline *Pipeline        // nil outside a pipeline
	Resource *Resource        // nil unless the stage is inside flux.Using
	Discard  func(any)        // nil without a discard hook
	Skip     func(error, any) // nil unless OnErrorContinue covers the stage
}

type key struct{}

// Value implements context.Context.
func (e *Env) Value(k any) any {
	if k == (key{}) {
		return e
	}
	return e.Context.Value(k)
}

// Derive returns ctx with a copy of its Env, changed by change.
func Derive(ctx context.Context, change func(*Env)) *Env {
	both := &struct { // This is one allocation in place of two.
		Env
		settings Settings
	}{settings: Settings{Runtime: system}}
	e := &both.Env
	e.Context, e.Settings, e.inner = ctx, &both.settings, e
	if e.below = Find(ctx); e.below != nil {
		both.settings = *e.below.Settings
	}
	change(e)
	if e.Skip != nil {
		e.inner = Derive(e, func(inner *Env) { inner.Skip = nil })
	}
	return e
}

// WithRuntime returns ctx on another runtime, outside any pipeline.
func WithRuntime(ctx context.Context, r Runtime) context.Context {
	return Derive(ctx, func(e *Env) {
		e.Runtime, e.Timers, e.Pipeline, e.Resource, e.below = r, nil, nil, nil, nil
	})
}

// NewPipeline returns the Env of a pipeline that starts under ctx.
func NewPipeline(ctx context.Context) *Env {
	return Derive(ctx, func(e *Env) {
		e.startPipeline()
		e.Skip = nil
	})
}

func (e *Env) startPipeline() {
	e.Pipeline, e.Resource, e.below = &Pipeline{}, nil, nil
	e.Timers = e.Runtime.NewTimers(e.Pipeline)
}

// Of returns the Env for a stage or timer that joins the pipeline of ctx. If
// there is no such pipeline, it gets one of its own.
func Of(ctx context.Context) *Env {
	if e, ok := ctx.(*Env); ok && e.Timers != nil {
		return e
	}
	return Derive(ctx, func(e *Env) {
		if e.Timers == nil {
			e.startPipeline()
		}
	})
}

// RuntimeOf returns the runtime of ctx, which by default is real time.
func RuntimeOf(ctx context.Context) Runtime {
	if e := Find(ctx); e != nil {
		return e.Runtime
	}
	return system
}

// Find returns the Env that ctx carries, or nil.
func Find(ctx context.Context) *Env {
	if e, ok := ctx.(*Env); ok {
		return e
	}
	e, _ := ctx.Value(key{}).(*Env)
	return e
}

// Inner returns the Env for a Flux that OnErrorContinue must not reach.
func (e *Env) Inner() *Env { return e.inner }

// After makes t due once d has passed, and reports whether it was pending.
func (e *Env) After(t *Timer, d time.Duration) bool {
	return e.Timers.Set(t, Later(e.Timers.Elapsed(), d))
}
