// Package env is what a context carries for Sluice: the runtime (real or
// virtual), the timers of the pipeline, and its hooks.
package env

import (
	"context"
	"math"
	"time"
)

// Never is a due time that does not come.
const Never time.Duration = math.MaxInt64

// A Task is a unit of work for a pool or a timer. Stages implement it
// themselves, so that scheduling one allocates nothing.
type Task interface{ Run() }

// A Runtime is everything that differs between real and virtual time.
type Runtime interface {
	Now() time.Time
	Since(t time.Time) time.Duration
	// NewTimers returns the timers for one pipeline.
	NewTimers() Timers
	// Submit runs task on p. Only a refusable task is subject to the queue's cap.
	Submit(p *Pool, task Task, refusable bool) bool
	// Await waits until done is closed, or returns the reason that it gave up.
	Await(ctx context.Context, done <-chan struct{}) error
	// Watch calls fn once ctx has ended, unless stop is called first.
	Watch(ctx context.Context, fn func()) (stop func() bool)
	// Cores is the number that sizes following GOMAXPROCS are based on.
	Cores() int
	// Random returns a number in [0, 1).
	Random() float64
}

// Timers fire one at a time, in order of due time and then of arrival.
type Timers interface {
	// Origin is the time from which due times are measured.
	Origin() time.Time
	// Elapsed is the monotonic time since Origin.
	Elapsed() time.Duration
	// Set makes t due at the given time, and reports whether it was pending.
	Set(t *Timer, due time.Duration) bool
	// Stop withdraws t, and reports whether it was pending.
	Stop(t *Timer) bool
	// Pending reports whether t is set. A timer's task uses it to notice that
	// the timer was set again after it had fired.
	Pending(t *Timer) bool
	// HandOff is called before blocking. If a timer's task is running, which may
	// be the caller, the other timers go on without waiting for it.
	HandOff()
}

// Env is a context with Sluice's values at hand, so that a stage stores one
// pointer and searches for nothing. It is immutable.
type Env struct {
	context.Context //nolint:containedctx // It is a context.

	Runtime Runtime
	Timers  Timers           // nil outside a pipeline
	Discard func(any)        // nil without a discard hook
	Skip    func(error, any) // nil unless OnErrorContinue covers the stage

	inner *Env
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
	e := &Env{Context: ctx, Runtime: system}
	if parent := find(ctx); parent != nil {
		e.Runtime, e.Timers, e.Discard, e.Skip = parent.Runtime, parent.Timers, parent.Discard, parent.Skip
	}
	change(e)
	e.inner = e
	if e.Skip != nil {
		inner := *e
		inner.Skip, inner.inner = nil, &inner
		e.inner = &inner
	}
	return e
}

// WithRuntime returns ctx on another runtime, outside any pipeline.
func WithRuntime(ctx context.Context, r Runtime) context.Context {
	return Derive(ctx, func(e *Env) { e.Runtime, e.Timers = r, nil })
}

// NewPipeline returns the Env of a pipeline that starts under ctx.
func NewPipeline(ctx context.Context) *Env {
	return Derive(ctx, func(e *Env) { e.Timers, e.Skip = e.Runtime.NewTimers(), nil })
}

// Of returns the Env for a stage or timer that joins the pipeline of ctx. If
// there is no such pipeline, it gets timers of its own.
func Of(ctx context.Context) *Env {
	if e, ok := ctx.(*Env); ok && e.Timers != nil {
		return e
	}
	return Derive(ctx, func(e *Env) {
		if e.Timers == nil {
			e.Timers = e.Runtime.NewTimers()
		}
	})
}

// RuntimeOf returns the runtime of ctx, which by default is real time.
func RuntimeOf(ctx context.Context) Runtime {
	if e := find(ctx); e != nil {
		return e.Runtime
	}
	return system
}

func find(ctx context.Context) *Env {
	if e, ok := ctx.(*Env); ok {
		return e
	}
	switch found := ctx.Value(key{}).(type) {
	case *Env:
		return found
	case worker:
		return found.Env
	}
	return nil
}

// Inner returns the Env for a Flux that OnErrorContinue must not reach.
func (e *Env) Inner() *Env { return e.inner }

// After makes t due once d has passed, and reports whether it was pending.
func (e *Env) After(t *Timer, d time.Duration) bool {
	return e.Timers.Set(t, Later(e.Timers.Elapsed(), d))
}

// Later is t+d, at least t and at most Never.
func Later(t, d time.Duration) time.Duration {
	if d > Never-max(t, 0) {
		return Never
	}
	return t + max(d, 0)
}

// worker marks a context as being used on a pool's goroutine.
type worker struct{ *Env }

func (w worker) Value(k any) any {
	if k == (key{}) {
		return w
	}
	return w.Context.Value(k)
}

// OnWorker returns the context for a call that runs on a pool. Such a call
// cannot be holding up the timers, so waiting in it leaves their order alone.
func (e *Env) OnWorker() context.Context { return worker{e} }

// Await waits for done on the runtime of ctx, without holding up its timers.
func Await(ctx context.Context, done <-chan struct{}) error {
	if e, ok := ctx.Value(key{}).(*Env); ok && e.Timers != nil {
		e.Timers.HandOff()
	}
	return RuntimeOf(ctx).Await(ctx, done)
}

// Closed reports whether done is closed.
func Closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
