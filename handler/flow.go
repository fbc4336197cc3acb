package handler

import (
	"math"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// createFlux is the handler. All else in this package is bookkeeping.
func (r *run[E]) createFlux(source flux.Flux[*event[E]]) flux.Flux[*event[E]] {
	return flux.Pipe6(source.Transform(r.gate, r.catchUp),
		r.partition,
		operators.Parallel[flux.Flux[*event[E]]](0),
		operators.RunOn[flux.Flux[*event[E]]](r.rails),
		operators.Rails(operators.FlatMap(flux.Compose(
			r.debounce(),
			operators.PublishOn[*event[E]](r.dispatch, operators.Prefetch(1)),
			operators.ConcatMap(r.handleIfEnabled),
		), operators.Concurrency(math.MaxInt))),
		operators.Sequential,
		operators.OnErrorContinue[*event[E]](r.logUnexpected),
	)
}

func (r *run[E]) partition(source flux.Flux[*event[E]]) flux.Flux[flux.Flux[*event[E]]] {
	return flux.Pipe2(source,
		operators.GroupBy((*event[E]).partition, operators.StallLimit(math.MaxInt64)),
		operators.Map(r.hold(partitions, r.timeout())),
	)
}

func (r *run[E]) debounce() flux.Operator[*event[E], *event[E]] {
	if r.cfg.DebounceKey == nil {
		return r.sampleTimeout() // A partition is then one debounce key.
	}
	return r.debounceByKey()
}

func (r *run[E]) debounceByKey() flux.Operator[*event[E], *event[E]] {
	groupBy := operators.GroupBy((*event[E]).debounce)
	hold, sample := r.hold(debounceKeys, r.timeout()), r.sampleTimeout()
	flatMap := operators.FlatMap(func(key operators.Grouped[string, *event[E]]) flux.Flux[*event[E]] {
		return sample(hold(key))
	}, operators.Prefetch(1)) // A backlog stays in SampleTimeout, where it coalesces.
	return func(source flux.Flux[*event[E]]) flux.Flux[*event[E]] { return flux.Pipe2(source, groupBy, flatMap) }
}

// timeout ends a group once its time to live has passed with no event pending.
func (r *run[E]) timeout() flux.Operator[*event[E], *event[E]] {
	return operators.TimeoutOr(r.props.timeToLive(), flux.Empty[*event[E]](), operators.WhileIdle())
}

func (r *run[E]) sampleTimeout() flux.Operator[*event[E], *event[E]] {
	return operators.SampleTimeoutWith(operators.SampleConfig[*event[E]]{
		Quiet:   r.props.DebounceTime,
		MaxWait: r.props.MaxWait,
		Merge:   r.supersede,
		Arrival: r.arrival,
	})
}

func (r *run[E]) handleIfEnabled(e *event[E]) flux.Flux[*event[E]] {
	if skipped, disabled := r.skipIfDisabled(e); disabled {
		return flux.Just(skipped)
	}
	h := r.queue(e)
	return flux.FromFuncOn(r.workers, h.attempt).Transform(
		operators.RetryWhen[*event[E]](h),
		operators.OnErrorResume(h.giveUp),
	)
}
