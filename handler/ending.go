package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/sluice/sluice/handler/internal/journal"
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
	r.mu.Lock()
	if r.stage != running {
		r.mu.Unlock()
		return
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
	defer r.reportAbandoned(abandoned, cause) // It is deferred in case the logger calls runtime.Goexit.
	r.log.Close()
	if len(abandoned) > 0 {
		r.log.Write(slog.LevelWarn, "abandoned events", slog.Int("count", len(abandoned)), journal.ErrorAttr(cause))
	}
}

func lossOf(failed, skipped, abandoned, inCall int) error {
	if failed+skipped+abandoned+inCall == 0 {
		return nil
	}
	return fmt.Errorf("%w: %d failed, %d skipped, %d abandoned, %d still in a call", ErrLost, failed, skipped, abandoned, inCall)
}

func (r *run) reportAbandoned(events []*event, cause error) {
	neverCalled := r.abandonedError(cause, nil)
	each(r, events, func(r *run, e *event) {
		res := result{outcome: Abandoned, err: neverCalled}
		if e.Attempts != nil && e.Attempts.LastErr != nil {
			res.err = r.abandonedError(cause, e.Attempts.LastErr)
		}
		if r.user.onOutcome != nil {
			r.hooks.report(e, res)
		}
	}, func(r *run) {
		r.mu.Lock()
		r.stage = stopping
		r.reportedAndUnlock(events...)
	})
}

// abort ends the run, and then fails its pipeline, which cancels every stage.
func (r *run) abort(cause error) {
	defer r.aborted.Fail(cause)
	r.end(cause)
}

func whyCancelled(ctx context.Context) error {
	return cmp.Or(context.Cause(ctx), context.Canceled)
}

var errHookGoexit = errors.New("a hook or the logger ended its goroutine with runtime.Goexit")

// abortAfterGoexit stops the handler, since the stages that the goroutine was in will
// never finish what they were doing.
func (r *run) abortAfterGoexit(context.Context) {
	defer r.abort(errHookGoexit)
	r.log.Write(slog.LevelError, "handler stopped", journal.ErrorAttr(errHookGoexit))
}
