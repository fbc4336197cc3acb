package handler

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// A Pipeline is the stages of a [DebouncingParallelHandler] without its sink, for
// events that already come as a Flux.
type Pipeline[E any] struct {
	cfg   Config[E]
	props Properties
	log   *slog.Logger
	power *powerSwitch

	workers  scheduler.Scheduler
	rails    scheduler.Scheduler // never runs Handle, so it is never blocked
	dispatch scheduler.Scheduler // hands attempts to the workers

	spares    sync.Pool // of *event[E]
	observers atomic.Pointer[[]*observer]

	mu    sync.Mutex
	stats Stats
	runs  map[*run[E]]struct{}
}

// NewPipeline checks cfg and returns its stages. The error names every missing
// function and impossible property.
func NewPipeline[E any](cfg Config[E]) (*Pipeline[E], error) {
	cfg.Name = cmp.Or(cfg.Name, "handler")
	cfg.Properties = cmp.Or(cfg.Properties, DefaultProperties())
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	p := &Pipeline[E]{
		cfg:     cfg,
		props:   *cfg.Properties,
		log:     cmp.Or(cfg.Logger, slog.Default()).With("handler", cfg.Name),
		workers: cfg.Scheduler,
		rails:   scheduler.NewParallel(),
		runs:    map[*run[E]]struct{}{},
	}
	if p.workers == nil {
		p.workers = scheduler.NewBounded(p.props.WorkersPerCore, scheduler.PerCore())
	}
	p.dispatch = p.rails
	if _, ours := p.workers.(*scheduler.Pool); !ours {
		p.dispatch = scheduler.NewBounded(math.MaxInt) // Its Schedule may block, or run Handle in place.
	}
	p.power = cmp.Or(cfg.Disabling, NewDisablingService()).register(cfg.Name, p.props.enabledAtStartUp(cfg.Name), p.log)
	return p, nil
}

// Name is the Name of the Config.
func (p *Pipeline[E]) Name() string { return p.cfg.Name }

// CreateFlux handles the events of source, and emits those that were handled or
// skipped. Each subscription has partitions and limits of its own; all share the
// workers and the [Stats]. An event whose key function panics is logged and refused.
//
// Demand: source is read up to the limits. A subscriber that stops requesting soon
// holds up the handling too.
//
// Termination: when source completes, every quiet period ends at once, and the
// result completes after the last outcome. An error from source is passed on at
// once. That, or a cancel, abandons what is pending. OnOutcome hears of that, and
// the discard hook does not.
func (p *Pipeline[E]) CreateFlux(source flux.Flux[E]) flux.Flux[E] {
	return flux.Defer(func(ctx context.Context) flux.Flux[E] {
		r := p.newRun(ctx)
		return flux.Pipe2(r.start(r.wrap(source)),
			operators.PublishOn[*event[E]](scheduler.NewBounded(1)), // No worker waits for the subscriber.
			operators.Handle(func(e *event[E], out *operators.SynchronousSink[E]) {
				if e != nil {
					out.Next(e.value)
				}
			}))
	})
}

// Partition is the first stage on its own. It emits a Flux for each partition,
// which completes once it has been idle for its time to live. It reports no outcomes.
func (p *Pipeline[E]) Partition(source flux.Flux[E]) flux.Flux[flux.Flux[E]] {
	return flux.Defer(func(ctx context.Context) flux.Flux[flux.Flux[E]] {
		r := p.newRun(ctx)
		return flux.Pipe2(r.wrap(source), r.partition, operators.Map(operators.Map((*event[E]).unwrap)))
	})
}

// Debounce is the second stage on its own. It emits the last event of each burst
// of a debounce key, whatever its partition. It reports no outcomes.
func (p *Pipeline[E]) Debounce(source flux.Flux[E]) flux.Flux[E] {
	return flux.Defer(func(ctx context.Context) flux.Flux[E] {
		r := p.newRun(ctx)
		return flux.Pipe2(r.wrap(source), r.debounceByKey(), operators.Map((*event[E]).unwrap))
	})
}
