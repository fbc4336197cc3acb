package handler

import (
	"log/slog"
	"math"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/journal"
	"github.com/sluice/sluice/handler/internal/keys"
	"github.com/sluice/sluice/handler/internal/ledger"
	"github.com/sluice/sluice/operators"
)

// createFlux is the handler: the stages that an accepted event goes through. All else
// in this package is bookkeeping.
func (r *run) createFlux(accepted flux.Flux[*ledger.Event]) flux.Flux[*ledger.Event] {
	handle := flux.Compose(
		r.debounce(),
		operators.PublishOn[*ledger.Event](r.dispatch, operators.Prefetch(1)),
		operators.ConcatMap(r.handleIfEnabled),
	)
	return flux.Pipe6(accepted,
		r.partition,
		operators.Parallel[*keys.Group](0),
		operators.RunOn[*keys.Group](r.rails),
		operators.Rails(operators.FlatMap(func(partition *keys.Group) flux.Flux[*ledger.Event] {
			return handle(partition.Flux())
		}, operators.Concurrency(math.MaxInt))),
		operators.Sequential,
		operators.OnErrorContinue[*ledger.Event](r.logUnexpected),
	)
}

// partition emits a group of events for each partition key.
func (r *run) partition(source flux.Flux[*ledger.Event]) flux.Flux[*keys.Group] {
	partitions := &keys.Kind{Name: "partition", Live: &r.livePartitions, Log: &r.log, Timeout: r.timeout()}
	return flux.Pipe2(source,
		operators.GroupBy((*ledger.Event).Partition, operators.StallLimit(math.MaxInt64)),
		operators.Map(partitions.Hold),
	)
}

// debounce passes on the events of a partition whose quiet periods have ended.
func (r *run) debounce() flux.Operator[*ledger.Event, *ledger.Event] {
	if !r.keyed {
		return r.sampleTimeout() // A partition is then one debounce key.
	}
	return r.debounceByKey()
}

func (r *run) debounceByKey() flux.Operator[*ledger.Event, *ledger.Event] {
	groupBy := operators.GroupBy((*ledger.Event).Debounce)
	debounceKeys := &keys.Kind{Name: "debounce", Live: &r.liveDebounceKeys, Log: &r.log, Timeout: r.timeout()}
	sample := r.sampleTimeout()
	flatMap := operators.FlatMap(func(key operators.Grouped[string, *ledger.Event]) flux.Flux[*ledger.Event] {
		return sample(debounceKeys.Hold(key).Flux())
	}, operators.Prefetch(1)) // A backlog stays in SampleTimeout, where it coalesces.
	return func(source flux.Flux[*ledger.Event]) flux.Flux[*ledger.Event] {
		return flux.Pipe2(source, groupBy, flatMap)
	}
}

// timeout ends a group once its time to live has passed with no event pending.
func (r *run) timeout() flux.Operator[*ledger.Event, *ledger.Event] {
	return operators.TimeoutOr(r.props.timeToLive(), flux.Empty[*ledger.Event](), operators.WhileIdle())
}

func (r *run) sampleTimeout() flux.Operator[*ledger.Event, *ledger.Event] {
	return operators.SampleTimeoutWith(operators.SampleConfig[*ledger.Event]{
		Quiet:   r.props.DebounceTime,
		MaxWait: r.props.MaxWait,
		Merge:   r.supersede,
		Arrival: func(e *ledger.Event) time.Time { return r.clock.Arrival(e.Emitted, e.Delayed) },
		InOrder: true, // Guarantee 1 promises the order, and PublishOn comes next, so nothing below blocks.
	})
}

// handleIfEnabled emits e if it was handled or skipped, and completes once the
// partition may go on. It emits nil for an event that was kept or abandoned.
func (r *run) handleIfEnabled(e *ledger.Event) flux.Flux[*ledger.Event] {
	h := &handling{run: r, event: e}
	if skipped, disabled := h.skipIfDisabled(); disabled {
		return flux.Just(skipped)
	}
	if !h.awaitWorker() {
		return flux.Empty[*ledger.Event]()
	}
	return flux.FromFuncOn(r.workers, h.attempt).Transform(operators.RetryWhen[*ledger.Event](h))
}

func (r *run) logUnexpected(err error, _ any) {
	r.mu.Lock()
	ended := r.ending.Cause != nil
	r.mu.Unlock()
	if !ended { // Cancelling the stages fails the groups that had no subscriber yet.
		r.log.Write(slog.LevelError, "unexpected error in the pipeline", journal.ErrorAttr(err))
	}
}
