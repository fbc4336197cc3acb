// Package env is what a context carries for Sluice: the runtime (real or virtual), the
// pipeline with its timers, the scope that counts running work, and the hooks.
package env

import (
	"context"
	"time"
)

// Env is a context with Sluice's values at hand, so that a stage stores one
// pointer and searches for nothing.
type Env struct {
	*Settings

	// Scope is the innermost one around the stage, or nil if nothing waits for its work.
	Scope   *Scope
	segment *segment
}

// Settings are the values of an Env. They do not change once it has been made.
type Settings struct {
	context.Context //nolint:containedctx // An Env is a context.

	Runtime  Runtime
	Timers   Timers           // nil outside a pipeline
	Pipeline *Pipeline        // nil outside a pipeline
	Discard  func(*Env, any)  // nil without a discard hook
	Skip     func(error, any) // nil unless OnErrorContinue covers the stage

	twin      *Settings      // the same without Skip, or the other way round; nil if there never was one
	listeners *lazyListeners // the contexts of calls that must end when Context does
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
	all := &struct { // This is one allocation in place of three.
		Env
		settings  Settings
		listeners lazyListeners
	}{settings: Settings{Runtime: system}}
	e := &all.Env
	if found := Find(ctx); found != nil {
		*e, all.settings = *found, *found.Settings
	}
	e.Settings = &all.settings
	if _, same := ctx.(*Env); !same {
		e.Context, e.listeners = ctx, &all.listeners
	}
	change(e)
	if e.Skip != nil {
		plain := *e.Settings
		plain.Skip, plain.twin, e.twin = nil, e.Settings, &plain
	}
	return e
}

// WithRuntime returns ctx on another runtime, outside any pipeline.
func WithRuntime(ctx context.Context, r Runtime) context.Context {
	return Derive(ctx, func(e *Env) {
		e.Runtime, e.Timers, e.Pipeline, e.Scope, e.segment = r, nil, nil, nil, nil
	})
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
func (e *Env) Inner() *Env {
	if e.Skip == nil {
		return e
	}
	return &Env{e.twin, e.Scope, e.segment}
}

// SkipInner reports err and v to the OnErrorContinue that Inner has hidden from e.
func (e *Env) SkipInner(err error, v any) { e.twin.Skip(err, v) }

// After makes t due once d has passed, and reports whether it was pending.
func (e *Env) After(t *Timer, d time.Duration) bool {
	return e.Timers.Set(t, Later(e.Timers.Elapsed(), d))
}
