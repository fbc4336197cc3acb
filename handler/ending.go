package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// A stage is how near a run is to being over.
type stage uint8

const (
	running    stage = iota // or draining
	abandoning              // it has a cause, and what was pending is being reported
	stopping                // calls or hooks may still be running
	stopped
)

// ending is how a run ends. It needs the core's lock.
type ending struct {
	stage stage
	cause error

	whileDraining [Abandoned + 1]int // outcomes, but for skipping that was asked for
	loss          error              // what those come to
	late          error              // of the first Shutdown whose context ended

	aborted *sink.Sink[*event] // failing it fails the stages
	done    chan struct{}      // closed once the run has stopped
}

// drainAndUnlock makes the run finish with its events as soon as it can.
func (r *run) drainAndUnlock(stillAccepting bool) {
	if !stillAccepting {
		r.gate.CloseLocked()
	}
	r.ledger.Drain(r.clock.Elapsed(), r.toggle.enabled.Load(), stillAccepting)
	r.resumeAndUnlock()
}

// end abandons every pending event, but for those that are in a call: each of these
// is reported when its call returns. Only the first cause counts.
func (r *run) end(cause error) {
	if abandoned, first := r.abandon(cause); first {
		r.reportAbandoned(abandoned, func() {})
	}
}

// abandon is the part of end that calls no hook.
func (r *run) abandon(cause error) (abandoned []*event, first bool) {
	r.mu.Lock()
	if r.stage != running {
		r.mu.Unlock()
		return nil, false
	}
	r.stage, r.cause = abandoning, cause
	r.gate.StopLocked()
	abandoned, calls := r.ledger.Abandon(), slices.Clone(r.calls.Running)
	if r.ledger.Draining() {
		r.loss = lossOf(r.whileDraining[Failed], r.whileDraining[Skipped], len(abandoned), r.ledger.InCall())
	}
	r.mu.Unlock()

	// Calls are cancelled before any hook runs, since it may need a lock that a call has.
	for _, call := range calls {
		_ = call.Context.End(context.Canceled, cause)
	}
	return abandoned, true
}

func lossOf(failed, skipped, abandoned, inCall int) error {
	if failed+skipped+abandoned+inCall == 0 {
		return nil
	}
	return fmt.Errorf("%w: %d failed, %d skipped, %d abandoned, %d still in a call", ErrLost, failed, skipped, abandoned, inCall)
}

// reportAbandoned is the rest of end. It calls progress as each report returns.
func (r *run) reportAbandoned(events []*event, progress func()) {
	neverCalled := r.abandonedError(r.cause, nil)
	defer each(r, events, func(r *run, e *event) { // It is deferred in case the logger calls runtime.Goexit.
		res := result{outcome: Abandoned, err: neverCalled}
		if e.Attempts != nil && e.Attempts.LastErr != nil {
			res.err = r.abandonedError(r.cause, e.Attempts.LastErr)
		}
		r.report(e, res)
		progress()
	}, func(r *run) {
		r.mu.Lock()
		r.stage = stopping
		r.reportedAndUnlock(events...)
	})
	if r.log.Close(); len(events) > 0 {
		r.log.Write(slog.LevelWarn, "abandoned events", slog.Int("count", len(events)), journal.ErrorAttr(r.cause))
	}
}

// hookPatience is how long a Shutdown that is past its deadline waits for one call of a hook.
const hookPatience = time.Second

// endAtDeadline is end for a Shutdown whose context has ended. The program may exit next,
// so it waits for the reports. But a hook that blocks may be why the deadline has passed, so
// they are made on another goroutine, which it waits for only while that makes progress.
func (r *run) endAtDeadline(cause error) {
	abandoned, first := r.abandon(cause)
	if !first {
		return
	}
	waiting, stopWaiting := context.WithCancel(r.ctx)
	patience := scheduler.AfterFunc(r.ctx, hookPatience, func(context.Context) { stopWaiting() })
	defer patience.Stop()
	r.inBackground(func(context.Context) {
		defer r.aborted.Fail(cause) // It comes last, as cancelling the stages takes time for every key.
		defer stopWaiting()
		r.reportAbandoned(abandoned, func() {
			if patience.Stop() {
				patience.Reset(hookPatience)
			}
		})
	})
	_ = scheduler.Await(r.ctx, waiting.Done())
}

func whyCancelled(ctx context.Context) error {
	return cmp.Or(context.Cause(ctx), context.Canceled)
}

var errHookGoexit = errors.New("a hook or the logger ended its goroutine with runtime.Goexit")

// abortAfterGoexit stops the handler, since the stages that the goroutine was in will
// never finish what they were doing.
func (r *run) abortAfterGoexit(context.Context) {
	defer r.aborted.Fail(errHookGoexit)
	defer r.end(errHookGoexit)
	r.log.Write(slog.LevelError, "handler stopped", journal.ErrorAttr(errHookGoexit))
}
