package handler

import (
	"log/slog"
	"math"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// createFlux is the handler: the stages that an accepted event goes through. All else
// in this package is bookkeeping.
func (r *run) createFlux(accepted flux.Flux[*event]) flux.Flux[*event] {
	handle := flux.Compose(
		r.debounce(),
		operators.PublishOn[*event](r.dispatch, operators.Prefetch(1)),
		operators.ConcatMap(r.handleIfEnabled),
	)
	return flux.Pipe6(accepted,
		r.partition,
		operators.Parallel[*heldGroup](0),
		operators.RunOn[*heldGroup](r.rails),
		operators.Rails(operators.FlatMap(func(partition *heldGroup) flux.Flux[*event] {
			return handle(partition.flux())
		}, operators.Concurrency(math.MaxInt))),
		operators.Sequential,
		operators.OnErrorContinue[*event](r.logUnexpected),
	)
}

// partition emits a group of events for each partition key.
func (r *run) partition(source flux.Flux[*event]) flux.Flux[*heldGroup] {
	partitions := &groupKind{"partition", &r.livePartitions, &r.log, r.timeout()}
	return flux.Pipe2(source,
		operators.GroupBy((*event).partition, operators.StallLimit(math.MaxInt64)),
		operators.Map(partitions.hold),
	)
}

// debounce passes on the events of a partition whose quiet periods have ended.
func (r *run) debounce() flux.Operator[*event, *event] {
	if !r.keyed {
		return r.sampleTimeout() // A partition is then one debounce key.
	}
	return r.debounceByKey()
}

func (r *run) debounceByKey() flux.Operator[*event, *event] {
	groupBy := operators.GroupBy((*event).debounce)
	debounceKeys, sample := &groupKind{"debounce", &r.liveDebounceKeys, &r.log, r.timeout()}, r.sampleTimeout()
	flatMap := operators.FlatMap(func(key operators.Grouped[string, *event]) flux.Flux[*event] {
		return sample(debounceKeys.hold(key).flux())
	}, operators.Prefetch(1)) // A backlog stays in SampleTimeout, where it coalesces.
	return func(source flux.Flux[*event]) flux.Flux[*event] { return flux.Pipe2(source, groupBy, flatMap) }
}

// timeout ends a group once its time to live has passed with no event pending.
func (r *run) timeout() flux.Operator[*event, *event] {
	return operators.TimeoutOr(r.props.timeToLive(), flux.Empty[*event](), operators.WhileIdle())
}

func (r *run) sampleTimeout() flux.Operator[*event, *event] {
	return operators.SampleTimeoutWith(operators.SampleConfig[*event]{
		Quiet:   r.props.DebounceTime,
		MaxWait: r.props.MaxWait,
		Merge:   r.supersede,
		Arrival: r.clock.arrival,
		InOrder: true, // Guarantee 1 promises the order, and PublishOn comes next, so nothing below blocks.
	})
}

// handleIfEnabled emits e if it was handled or skipped, and completes once the
// partition may go on. It emits nil for an event that was kept or abandoned.
func (r *run) handleIfEnabled(e *event) flux.Flux[*event] {
	h := &handling{run: r, event: e}
	if skipped, disabled := h.skipIfDisabled(); disabled {
		return flux.Just(skipped)
	}
	if !h.awaitWorker() {
		return flux.Empty[*event]()
	}
	return flux.FromFuncOn(r.workers, h.attempt).Transform(operators.RetryWhen[*event](h))
}

func (r *run) logUnexpected(err error, _ any) {
	r.mu.Lock()
	ended := r.ending.cause != nil
	r.mu.Unlock()
	if !ended { // Cancelling the stages fails the groups that had no subscriber yet.
		r.log.write(slog.LevelError, "unexpected error in the pipeline", errorAttr(err))
	}
}
