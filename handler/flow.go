package handler

import (
	"log/slog"
	"math"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/keys"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/operators"
)

// An event is a user's event on its way through the stages.
type event = ledger.Event

// createFlux is the handler: the stages that an accepted event goes through. All else
// in this package is bookkeeping.
func (r *run) createFlux(accepted flux.Flux[*event]) flux.Flux[*event] {
	timeout := r.timeout()
	handle := flux.Compose(
		r.debounce(),
		operators.PublishOn[*event](r.dispatch, operators.Prefetch(1)),
		operators.ConcatMap(r.handleIfEnabled),
	)
	return flux.Pipe6(accepted,
		groupByPartition(),
		operators.Parallel[keys.Group](0),
		operators.RunOn[keys.Group](r.rails),
		operators.Rails(operators.FlatMap(func(partition keys.Group) flux.Flux[*event] {
			return flux.Pipe3(partition.Flux(), timeout, r.partitions.Hold(partition), handle)
		}, operators.Concurrency(math.MaxInt))),
		operators.Sequential,
		operators.OnErrorContinue[*event](r.logUnexpected),
	)
}

func groupByPartition() flux.Operator[*event, keys.Group] {
	return operators.GroupBy((*event).Partition, operators.StallLimit(math.MaxInt64))
}

// timeout ends a group once its time to live has passed with no event pending.
func (r *run) timeout() flux.Operator[*event, *event] {
	return operators.TimeoutOr(r.props.timeToLive(), flux.Empty[*event](), operators.WhileIdle())
}

// debounce passes on the events of a partition whose quiet periods have ended.
func (r *run) debounce() flux.Operator[*event, *event] {
	if !r.keyed {
		return r.sampleTimeout() // A partition is then one debounce key.
	}
	return r.debounceByKey()
}

func (r *run) debounceByKey() flux.Operator[*event, *event] {
	groupBy, timeout, sample := operators.GroupBy((*event).Debounce), r.timeout(), r.sampleTimeout()
	flatMap := operators.FlatMap(func(key keys.Group) flux.Flux[*event] {
		return flux.Pipe3(key.Flux(), timeout, r.debounceKeys.Hold(key), sample)
	}, operators.Prefetch(1)) // A backlog stays in SampleTimeout, where it coalesces.
	return func(source flux.Flux[*event]) flux.Flux[*event] {
		return flux.Pipe2(source, groupBy, flatMap)
	}
}

func (r *run) sampleTimeout() flux.Operator[*event, *event] {
	return operators.SampleTimeoutWith(operators.SampleConfig[*event]{
		Quiet:   r.props.DebounceTime,
		MaxWait: r.props.maxWait(),
		Merge:   r.supersede,
		Arrival: r.arrival,
		InOrder: true, // PublishOn comes next, so nothing below blocks.
	})
}

// handleIfEnabled emits e if it was handled or skipped, and completes once the
// partition may go on. It may emit nil otherwise.
func (r *run) handleIfEnabled(e *event) flux.Flux[*event] {
	h := &handling{run: r, event: e, holds: e.Holds}
	if instead, ready := h.takeTurn(); !ready {
		return instead
	}
	return flux.FromFuncOn(h.workers(), h.attempt).Transform(operators.RetryWhen[*event](h))
}

// backoff is the policy that RetryWhen follows, unless an error asks for another.
func (r *run) backoff() operators.RetrySpec {
	return operators.Backoff(r.props.RetryCount, r.props.Backoff).MaxBackoff(zeroIsNever(r.props.MaxBackoff))
}

func (r *run) logUnexpected(err error, _ any) {
	r.mu.Lock()
	ended := r.stage != running
	r.mu.Unlock()
	if !ended { // Cancelling the stages fails the groups that had no subscriber yet.
		r.log.Write(slog.LevelError, "unexpected error in the pipeline", journal.ErrorAttr(err))
	}
}
