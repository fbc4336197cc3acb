package handler

import (
	"context"
	"errors"

	"github.com/sluice/sluice/handler/internal/gate"
)

var (
	// ErrFull means that the handler is at its limits and its buffer is full. The error
	// for a partition that has reached MaxPendingPerPartition matches it too.
	ErrFull = gate.ErrFull
	// ErrClosed means that the handler has been shut down.
	ErrClosed = gate.ErrClosed
	// ErrLost is matched by the error of Shutdown if some key's last event was not handled.
	ErrLost = errors.New("handler: events were lost")
)

// A DebouncingParallelHandler partitions the events emitted to it, debounces them,
// and handles the partitions in parallel, with retries. Its methods are safe from
// any goroutine.
type DebouncingParallelHandler[E any] struct {
	pipeline *Pipeline[E]
	run      *run
}

// New starts a handler, which runs until [DebouncingParallelHandler.Shutdown]. It
// takes only values from ctx, such as the clock, so cancelling ctx loses no event.
// The error names every missing function and impossible property.
func New[E any](ctx context.Context, cfg Config[E]) (*DebouncingParallelHandler[E], error) {
	p, err := NewPipeline(cfg)
	if err != nil {
		return nil, err
	}
	return &DebouncingParallelHandler[E]{p, p.core.start(ctx)}, nil
}

// Emit accepts e, waiting for room if the handler is at its limits, or if publishers
// have got far ahead of it. The values of ctx can reach Handle through Config.Context.
//
// An error means that e was refused and will have no outcome. It is [ErrClosed], the
// error of ctx if that ends during the wait, or a key function's *flux.PanicError.
func (h *DebouncingParallelHandler[E]) Emit(ctx context.Context, e E) error {
	return h.emit(ctx, e, true)
}

// TryEmit is Emit that never waits for room. At the limits, and only then, it returns
// [ErrFull]. It is the one to call from Handle or a hook, which could otherwise wait for
// room that only they can make.
func (h *DebouncingParallelHandler[E]) TryEmit(e E) error {
	return h.emit(context.Background(), e, false)
}

func (h *DebouncingParallelHandler[E]) emit(ctx context.Context, e E, canWait bool) error {
	wrapped, err := h.pipeline.newEvent(ctx, h.run, e)
	if err != nil {
		return err
	}
	return h.run.emit(ctx, wrapped, canWait)
}

// Shutdown refuses new events, those of a waiting Emit too, ends every quiet period at
// once, and waits for all outcomes, retries included. Each kept event gets one last
// attempt, or is [Skipped] if the handler is disabled.
//
// If ctx ends first, it cancels running calls and backoffs, reports what had not
// finished as [Abandoned], and returns an error that matches that of ctx. A running
// call is reported when it returns, as [Handled] if it succeeded; calling Shutdown again
// waits for that, and for the reports that are left if a call of OnOutcome blocks for a
// second. Handle must not wait for Shutdown, which would be waiting for it.
//
// The error matches [ErrLost], and gives the counts, if from the first call on any event
// is Failed, Skipped or Abandoned, or is still in a call when ctx ends. Later calls repeat
// it. Skipping that Properties.Enable or a CatchUpKeys of 0 has asked for is no loss.
func (h *DebouncingParallelHandler[E]) Shutdown(ctx context.Context) error {
	return h.run.shutDown(ctx)
}

// Name is the Name of the Config.
func (h *DebouncingParallelHandler[E]) Name() string { return h.pipeline.Name() }

// Stats returns the handler's counts.
func (h *DebouncingParallelHandler[E]) Stats() Stats { return h.pipeline.Stats() }

// Status reports what the handler is doing now. It is cheap enough to call every second.
func (h *DebouncingParallelHandler[E]) Status() Status {
	status := h.pipeline.Status()
	h.run.mu.Lock()
	defer h.run.mu.Unlock()
	switch {
	case h.run.stage == stopped:
		status.State = Stopped
	case h.run.stage != running || h.run.ledger.Draining():
		status.State = Draining
	}
	return status
}

// RevisitNow is [Pipeline.RevisitNow].
func (h *DebouncingParallelHandler[E]) RevisitNow() { h.pipeline.RevisitNow() }

// Observe is [Pipeline.Observe].
func (h *DebouncingParallelHandler[E]) Observe(fn func(Attempt)) (stop func()) {
	return h.pipeline.Observe(fn)
}
