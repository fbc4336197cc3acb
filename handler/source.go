package handler

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// This file has the two sources of a run's events: Emit, and a Flux.

// insideKey marks the contexts that a handler gives to its user's functions.
type insideKey struct{ handler *core }

// start returns a run whose events come from Emit and TryEmit.
func (c *core) start(ctx context.Context) (r *run) {
	hideOurTypes(flux.Defer(func(ctx context.Context) flux.Flux[*event] {
		r = c.open(ctx, c.props.maxPendingPerPartition())
		return r.stages(flux.New(func(_ context.Context, down flux.Subscriber[*event]) { r.gate.Open(nil, down) }))
	})).Subscribe(context.WithValue(context.WithoutCancel(ctx), insideKey{c}, true), ignoreOutput{})
	return r
}

// emit offers e to the gate. If canWait is set, it waits for room until ctx ends.
func (r *run) emit(ctx context.Context, e *event, canWait bool) error {
	logged := r.log.Enabled(slog.LevelDebug)
	e.Pinned = logged
	var await func(<-chan struct{}) error
	if canWait {
		await = func(done <-chan struct{}) error { return r.await(ctx, done) }
	}
	if err := r.gate.Offer(e, await, func() bool { return ctx.Value(insideKey{r.core}) != nil }); err != nil {
		return r.refuse(e, err)
	}
	if logged {
		r.log.About(e, slog.LevelDebug, "emitted event")
	}
	return nil
}

// beginRound drains the run while it goes on accepting. The channel is closed once all
// that it has accepted so far has been reported.
func (r *run) beginRound() <-chan struct{} {
	r.mu.Lock()
	done := r.ledger.Round()
	r.drainAndUnlock(true)
	return done
}

// beginShutdown is the part of Shutdown that does not wait.
func (r *run) beginShutdown() {
	r.mu.Lock()
	r.drainAndUnlock(false)
}

func (r *run) shutDown(ctx context.Context) error {
	r.beginShutdown()
	var late error
	if cause := r.await(ctx, r.done); cause != nil {
		late = cmp.Or(ctx.Err(), cause)
		r.mu.Lock()
		r.late = cmp.Or(r.late, late)
		r.mu.Unlock()
		r.endAtDeadline(cause)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.loss != nil && r.late != nil:
		return fmt.Errorf("%w: %w", r.loss, r.late)
	case r.loss != nil || r.stage == stopped:
		return r.loss
	}
	return late
}

// await gives ctx the handler's clock if it has none, so that a wait with a plain context
// drives virtual time, and does not hang beside it.
func (r *run) await(ctx context.Context, done <-chan struct{}) error {
	return scheduler.Await(withFallback{ctx, r.ctx}, done)
}

// withFallback is a context that looks in a second one for the values that it lacks.
//
//nolint:containedctx // It is a context.
type withFallback struct {
	context.Context
	fallback context.Context
}

func (c withFallback) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.fallback.Value(key)
}

// ignoreOutput keeps a pipeline running. Outcomes have been reported on the way.
type ignoreOutput struct{}

func (ignoreOutput) OnSubscribe(s flux.Subscription) { s.Request(flux.Unbounded) }
func (ignoreOutput) OnNext(*event)                   {}
func (ignoreOutput) OnError(error)                   {}
func (ignoreOutput) OnComplete()                     {}

// A fluxSource is the Subscriber that feeds a run's gate from a Flux.
type fluxSource struct {
	run  *run
	down flux.Subscriber[*event]
	err  error
}

// play returns the stages of r, fed from source.
func (r *run) play(source flux.Flux[*event]) flux.Flux[*event] {
	s := &fluxSource{run: r}
	return r.stages(flux.New(func(ctx context.Context, down flux.Subscriber[*event]) {
		s.down = down
		source.Attach(ctx, s)
	})).Transform(operators.ConcatWith(flux.Defer(func(context.Context) flux.Flux[*event] {
		if s.err != nil {
			return flux.Error[*event](s.err)
		}
		return flux.Empty[*event]()
	})))
}

func (s *fluxSource) OnSubscribe(source flux.Subscription) { s.run.gate.Open(source, s.down) }

func (s *fluxSource) OnNext(e *event) {
	r := s.run
	r.mu.Lock()
	if r.stage == running {
		r.gate.AcceptAndUnlock(e)
		return
	}
	r.ledger.Accept(e) // A Flux may still send what it was asked for.
	r.finishAndUnlock(e, result{outcome: Abandoned, err: r.abandonedError(r.cause, nil)})
}

// OnError is passed on once all that was accepted has been handled.
func (s *fluxSource) OnError(err error) {
	r := s.run
	r.mu.Lock()
	s.err = err
	r.drainAndUnlock(false)
}

func (s *fluxSource) OnComplete() { s.OnError(nil) }
