package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/gate"
	"github.com/sluice/sluice/scheduler"
)

// An emitSource is a run whose events come from Emit and TryEmit.
type emitSource struct{ run *run }

// insideKey marks the contexts that a handler gives to its user's functions.
type insideKey struct{ handler *core }

func startEmitSource(ctx context.Context, c *core) (s emitSource) {
	hideOurTypes(flux.Defer(func(ctx context.Context) flux.Flux[*event] {
		s.run = newRun(ctx, c, c.props.MaxPendingPerPartition)
		return s.run.start(flux.New(func(_ context.Context, down flux.Subscriber[*event]) {
			s.run.gate.Open(nil, down)
		}))
	})).Subscribe(context.WithValue(context.WithoutCancel(ctx), insideKey{c}, true), ignoreOutput{})
	return s
}

// emit offers e to the gate. If canWait is set, it waits for room until ctx ends.
func (s emitSource) emit(ctx context.Context, e *event, canWait bool) error {
	r := s.run
	logged := r.log.Enabled(slog.LevelDebug)
	e.Pinned = logged
	again, err := r.gate.Offer(e, gate.Patience{AtLimits: canWait, ForBacklog: canWait})
	for again != nil {
		var gaveUp error
		// A hook may be the very thing that holds up a backlog, so it does not wait for one.
		if !errors.Is(err, gate.ErrBacklog) || ctx.Value(insideKey{r.core}) == nil {
			e.Delayed = true
			gaveUp = scheduler.Await(s.onClock(ctx), again)
		}
		if again, err = r.gate.Offer(e, gate.Patience{AtLimits: true}); again != nil && gaveUp != nil {
			return r.refuse(e, gaveUp)
		}
	}
	if err != nil {
		return r.refuse(e, refusal(err))
	}
	if logged {
		r.log.About(e, slog.LevelDebug, "emitted event")
	}
	return nil
}

var errPartitionFull = fmt.Errorf("%w: the partition has reached MaxPendingPerPartition", ErrFull)

// refusal is the error that a publisher gets for one of the gate's.
func refusal(err error) error {
	switch {
	case errors.Is(err, gate.ErrClosed):
		return ErrClosed
	case errors.Is(err, gate.ErrPartitionFull):
		return errPartitionFull
	}
	return ErrFull
}

// beginShutdown is the part of Shutdown that does not wait.
func (s emitSource) beginShutdown() {
	r := s.run
	r.mu.Lock()
	r.ledger.LiftLimits()
	r.gate.CloseLocked()
	r.gate.ResumeAndUnlock()
}

func (s emitSource) shutDown(ctx context.Context) error {
	r := s.run
	s.beginShutdown()
	err := scheduler.Await(s.onClock(ctx), r.ending.Done)
	if err == nil {
		return nil
	}
	// Cancelling the stages takes time for every key, and the caller has none left.
	defer r.inBackground(func(context.Context) { r.abort(err) })
	r.end(err)
	return cmp.Or(ctx.Err(), err)
}

// state is Running even if the handler is disabled.
func (s emitSource) state() State {
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.ending.Over:
		return Stopped
	case r.gate.ClosedLocked():
		return Draining
	}
	return Running
}

// onClock gives ctx the handler's clock if it has none, so that a wait with a
// plain context drives virtual time, and does not hang beside it.
func (s emitSource) onClock(ctx context.Context) context.Context {
	return withFallback{ctx, s.run.ctx}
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
}

// throughGate returns the events of source as the gate of r passes them on.
func throughGate(r *run, source flux.Flux[*event]) flux.Flux[*event] {
	return flux.New(func(_ context.Context, down flux.Subscriber[*event]) {
		source.Attach(r.ctx, fluxSource{r, down})
	})
}

func (s fluxSource) OnSubscribe(source flux.Subscription) { s.run.gate.Open(source, s.down) }

func (s fluxSource) OnNext(e *event) {
	s.run.mu.Lock()
	s.run.gate.AcceptAndUnlock(e)
}

func (s fluxSource) OnError(err error) {
	r := s.run
	r.mu.Lock()
	r.gate.ForgetSourceLocked()
	r.mu.Unlock()
	r.abort(err)
}

func (s fluxSource) OnComplete() {
	r := s.run
	r.mu.Lock()
	r.gate.ForgetSourceLocked()
	r.gate.CloseLocked()
	r.gate.ResumeAndUnlock()
}
