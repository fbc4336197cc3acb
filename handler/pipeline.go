package handler

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/keys"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// A Pipeline is the stages of a [DebouncingParallelHandler] without Emit, for
// events that already come as a Flux.
type Pipeline[E any] struct {
	cfg  *Config[E]
	core *core
}

// NewPipeline checks cfg and returns its stages. The error names every missing
// function and impossible property.
func NewPipeline[E any](cfg Config[E]) (*Pipeline[E], error) {
	cfg.Name = cmp.Or(cfg.Name, "handler")
	cfg.Properties = cmp.Or(cfg.Properties, DefaultProperties())
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	return &Pipeline[E]{&cfg, newCore(&cfg)}, nil
}

// Name is the Name of the Config.
func (p *Pipeline[E]) Name() string { return p.cfg.Name }

// Stats returns the counts over all subscriptions to [Pipeline.CreateFlux].
func (p *Pipeline[E]) Stats() Stats { return p.core.snapshot() }

// Status reports what all those subscriptions are doing now. As a Pipeline outlives
// them, its State is only ever Running or Disabled.
func (p *Pipeline[E]) Status() Status { return p.core.status() }

// RevisitNow makes every event that is kept after failures due for its revisit, as soon
// as [RetryAfter] allows. It does not wait for them, and does nothing while the handler is
// disabled.
func (p *Pipeline[E]) RevisitNow() { p.core.recall(false) }

// Observe calls fn after each call of Handle, on its worker, until stop is called.
// After a call of HandleBatch it does so for each event. It is for metrics, and fn must
// be quick.
func (p *Pipeline[E]) Observe(fn func(Attempt)) (stop func()) { return p.core.observers.add(fn) }

// CreateFlux handles the events of source, and emits those that were handled or
// skipped. Each subscription has partitions and limits of its own; all share the
// workers and the [Stats]. An event whose key function panics is logged and refused.
//
// Demand: source is read up to the limits. A subscriber that stops requesting soon
// holds up the handling too.
//
// Termination: when source completes or fails, every quiet period ends at once, and each
// kept event gets its last attempt. The result ends in the same way after the last
// outcome. A cancel abandons what is pending. OnOutcome hears of that, and the discard
// hook does not.
func (p *Pipeline[E]) CreateFlux(source flux.Flux[E]) flux.Flux[E] {
	return hideOurTypes(flux.Defer(func(ctx context.Context) flux.Flux[E] {
		// The run is a resource so that a terminal, or Retry, waits for its calls and hooks.
		return flux.Using(
			func(context.Context) (*run, error) { return p.core.open(ctx, 0), nil },
			func(r *run) flux.Flux[E] {
				return flux.Pipe2(r.play(p.wrap(r, source)),
					operators.PublishOn[*event](scheduler.NewBounded(1)), // No worker waits for the subscriber.
					operators.Handle(func(e *event, out *operators.SynchronousSink[E]) {
						if e != nil {
							out.Next(*valueOf[E](e))
						}
					}),
				)
			},
			func(ctx context.Context, r *run) error {
				r.end(whyCancelled(r.ctx)) // It may have been cancelled before it had any stages.
				return scheduler.Await(ctx, r.done)
			},
		)
	}))
}

// Partition is the first stage on its own. It emits a Flux for each partition,
// which completes once it has been idle for its time to live. It reports no outcomes.
func (p *Pipeline[E]) Partition(source flux.Flux[E]) flux.Flux[flux.Flux[E]] {
	return hideOurTypes(flux.Defer(func(ctx context.Context) flux.Flux[flux.Flux[E]] {
		r := newRun(ctx, p.core, 0)
		return flux.Pipe2(p.wrap(r, source), groupByPartition(), operators.Map(func(partition keys.Group) flux.Flux[E] {
			var subscribed atomic.Bool
			return flux.Defer(func(context.Context) flux.Flux[E] {
				if subscribed.Swap(true) {
					return flux.Error[E](errors.New("handler: a partition can be subscribed only once"))
				}
				return flux.Pipe3(partition.Flux(), r.timeout(), r.partitions.Hold(partition), operators.Map(unwrap[E]))
			})
		}))
	}))
}

// Debounce is the second stage on its own. It emits the last event of each burst
// of a debounce key, whatever its partition. It reports no outcomes.
func (p *Pipeline[E]) Debounce(source flux.Flux[E]) flux.Flux[E] {
	return hideOurTypes(flux.Defer(func(ctx context.Context) flux.Flux[E] {
		r := newRun(ctx, p.core, 0)
		return flux.Pipe2(p.wrap(r, source), r.debounceByKey(), operators.Map(unwrap[E]))
	}))
}

// hideOurTypes keeps what our stages carry from a user's discard hook, which may take
// values of any type. Other types still reach it, from the source or from a pipeline
// that Handle starts.
func hideOurTypes[T any](stages flux.Flux[T]) flux.Flux[T] {
	return flux.Pipe(stages, operators.ContextWrite[T](func(ctx context.Context) context.Context {
		return flux.WithoutDiscard[*event](flux.WithoutDiscard[keys.Group](ctx))
	}))
}
