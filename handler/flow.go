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
		operators.Rails(operators.FlatMap(func(partition flux.Flux[*event[E]]) flux.Flux[*event[E]] {
			return partition.Transform(
				r.debounce,
				operators.PublishOn[*event[E]](r.rails, operators.Prefetch(1)),
				operators.ConcatMap(r.handleIfEnabled),
			)
		}, operators.Concurrency(math.MaxInt))),
		operators.Sequential,
		operators.OnErrorContinue[*event[E]](r.logUnexpected),
	)
}

func (r *run[E]) partition(source flux.Flux[*event[E]]) flux.Flux[flux.Flux[*event[E]]] {
	return flux.Pipe2(source,
		operators.GroupBy((*event[E]).partition, operators.StallLimit(math.MaxInt64)),
		operators.Map(func(g operators.Grouped[string, *event[E]]) flux.Flux[*event[E]] { return r.untilIdle(g, partitions) }),
	)
}

func (r *run[E]) debounce(partition flux.Flux[*event[E]]) flux.Flux[*event[E]] {
	if r.cfg.DebounceKey == nil {
		return r.sampleTimeout(partition) // A partition is then one debounce key.
	}
	return r.debounceByKey(partition)
}

func (r *run[E]) debounceByKey(source flux.Flux[*event[E]]) flux.Flux[*event[E]] {
	return flux.Pipe2(source,
		operators.GroupBy((*event[E]).debounce),
		operators.FlatMap(func(g operators.Grouped[string, *event[E]]) flux.Flux[*event[E]] {
			return r.sampleTimeout(r.untilIdle(g, debounceKeys))
		}, operators.Prefetch(1)), // A backlog stays in SampleTimeout, where it coalesces.
	)
}

// untilIdle ends a group once its time to live has passed with no event pending.
func (r *run[E]) untilIdle(g operators.Grouped[string, *event[E]], kind groupKind) flux.Flux[*event[E]] {
	r.count(kind, g.Key(), +1)
	return g.Flux().Transform(
		r.timeout,
		operators.DoOnNext(func(e *event[E]) { e.groups.hold(kind, g) }),
		operators.DoFinally[*event[E]](func(operators.Ending) { r.count(kind, g.Key(), -1) }),
	)
}

func (r *run[E]) handleIfEnabled(e *event[E]) flux.Flux[*event[E]] {
	if skipped, disabled := r.skipIfDisabled(e); disabled {
		return flux.Just(skipped)
	}
	h := &handling[E]{run: r, event: e}
	return flux.FromFuncOn(r.workers, h.attempt).Transform(
		operators.DoOnSubscribe[*event[E]](h.queue),
		operators.RetryWhen[*event[E]](r.backoff.BeforeRetry(h.logRetry)),
		operators.OnErrorResume(h.giveUp),
	)
}

// configure builds the operators that are the same for every key.
func (r *run[E]) configure() {
	r.timeout = operators.TimeoutOr(r.props.timeToLive(), flux.Empty[*event[E]](), operators.WhileIdle())
	r.sampleTimeout = operators.SampleTimeoutWith(operators.SampleConfig[*event[E]]{
		Quiet:   r.props.DebounceTime,
		MaxWait: r.props.MaxWait,
		Merge:   r.supersede,
		Urgent:  r.urgent(),
	})
	r.backoff = operators.Backoff(r.props.RetryCount, r.props.Backoff)
}
