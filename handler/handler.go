package handler

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

var (
	// ErrFull means that the handler is at its limits and its buffer is full.
	ErrFull = errors.New("handler: buffer is full")
	// ErrClosed means that the handler has been shut down.
	ErrClosed = errors.New("handler: shut down")
)

// A DebouncingParallelHandler partitions the events emitted to it, debounces them,
// and handles the partitions in parallel, with retries. Its methods are safe from
// any goroutine.
type DebouncingParallelHandler[E any] struct {
	run          *run[E]
	sink         *sink.Sink[*event[E]]
	subscription flux.Subscription
	values       context.Context //nolint:containedctx // Those of New, such as the clock.
}

// New starts a handler, which runs until [DebouncingParallelHandler.Shutdown]. It
// takes only values from ctx, such as the clock, so cancelling ctx loses no event.
// The error names every missing function and impossible property.
func New[E any](ctx context.Context, cfg Config[E]) (*DebouncingParallelHandler[E], error) {
	p, err := NewPipeline(cfg)
	if err != nil {
		return nil, err
	}
	h := &DebouncingParallelHandler[E]{values: context.WithoutCancel(ctx), sink: sink.NewMulticast[*event[E]](p.props.BufferSize)}
	flux.Defer(func(ctx context.Context) flux.Flux[*event[E]] {
		h.run = p.newRun(ctx)
		return h.run.start(h.sink.Flux())
	}).Subscribe(h.values, (*outflow[E])(h))
	return h, nil
}

// Emit accepts e, waiting for room if the handler is at its limits. An error means
// that e was refused and will have no outcome: it is [ErrClosed], the error of ctx
// if that ends during the wait, or a key function's *flux.PanicError.
func (h *DebouncingParallelHandler[E]) Emit(ctx context.Context, e E) error {
	wrapped, err := h.run.newEvent(e)
	if err != nil {
		return err
	}
	if err = h.sink.TryEmit(wrapped); err != nil {
		err = h.sink.Emit(h.onClock(ctx), wrapped)
	}
	return h.emitted(wrapped, err)
}

// TryEmit is Emit that returns [ErrFull] in place of waiting. It is the one to call
// from Handle or a hook, which could otherwise wait for room that only they can make.
func (h *DebouncingParallelHandler[E]) TryEmit(e E) error {
	wrapped, err := h.run.newEvent(e)
	if err != nil {
		return err
	}
	return h.emitted(wrapped, h.sink.TryEmit(wrapped))
}

func (h *DebouncingParallelHandler[E]) emitted(e *event[E], err error) error {
	switch {
	case err == nil:
	case errors.Is(err, sink.ErrFull):
		return h.run.refuse(e, ErrFull)
	case errors.Is(err, sink.ErrClosed):
		return h.run.refuse(e, ErrClosed)
	default:
		return h.run.refuse(e, err)
	}
	if !e.has(listed) { // It is still in the buffer.
		h.run.mu.Lock()
		h.run.enter(e)
	}
	h.run.logEmitted(e)
	e.progress.Or(letGoOf)
	return nil
}

// Shutdown refuses new events, those of a waiting Emit too, lifts the limits, ends
// every quiet period at once, and waits for all outcomes, retries included.
//
// If ctx ends first, it cancels running calls and backoffs, reports what had not
// finished as [Abandoned], and returns the error of ctx. A running call is reported
// when it returns, as [Handled] if it succeeded; calling Shutdown again waits for
// that. Handle must not wait for Shutdown, which would be waiting for it.
func (h *DebouncingParallelHandler[E]) Shutdown(ctx context.Context) error {
	h.beginShutdown()
	err := scheduler.Await(h.onClock(ctx), h.run.ledger.closed)
	if err == nil {
		return nil
	}
	h.run.end(err)
	h.subscription.Cancel()
	return cmp.Or(ctx.Err(), err)
}

// beginShutdown is the part of Shutdown that does not wait.
func (h *DebouncingParallelHandler[E]) beginShutdown() {
	h.sink.Complete()
	h.run.liftLimits()
}

// Name is the Name of the Config.
func (h *DebouncingParallelHandler[E]) Name() string { return h.run.Name() }

// Stats returns the handler's counts.
func (h *DebouncingParallelHandler[E]) Stats() Stats { return h.run.Stats() }

// Observe is [Pipeline.Observe].
func (h *DebouncingParallelHandler[E]) Observe(fn func(Attempt)) (stop func()) {
	return h.run.Observe(fn)
}

// onClock gives ctx the handler's clock if it has none, so that a wait with a
// plain context drives virtual time, and does not hang beside it.
func (h *DebouncingParallelHandler[E]) onClock(ctx context.Context) context.Context {
	return withFallback{ctx, h.values}
}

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

// outflow keeps the pipeline running. Outcomes have been reported on the way.
type outflow[E any] DebouncingParallelHandler[E]

func (o *outflow[E]) OnSubscribe(s flux.Subscription) {
	o.subscription = s
	s.Request(flux.Unbounded)
}

func (o *outflow[E]) OnNext(*event[E]) {}

func (o *outflow[E]) OnError(error) { o.sink.Complete() }

func (o *outflow[E]) OnComplete() {}
