package operators

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/stream"
	"github.com/sluice/sluice/scheduler"
)

// PublishOn moves the stages below it onto s. It holds a worker only while it has
// something to deliver.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: prefetches 256 values; see [Prefetch]. It asks for more from another goroutine,
// so a source that blocks does not hold up the values that are queued. On
// [scheduler.Immediate], or with a Prefetch of 1 on a pool of several workers, it asks
// from the goroutine that delivers.
//
// Termination: every ending, an error too, follows the queued values. If s refuses
// a task, the Flux fails at once with that error and the source is cancelled.
//
// Reactor: Flux.publishOn.
func PublishOn[T any](s scheduler.Scheduler, opts ...PrefetchOption) flux.Operator[T, T] {
	check.NotNil("operators.PublishOn", "scheduler", s != nil)
	cfg := &publishOnConfig{on: s, prefetch: stream.LargePrefetch, turnLength: stream.TurnLength}
	for _, opt := range opts {
		cfg.prefetch = opt.size()
	}
	pool := stream.PoolOf(s)
	if pool == nil {
		cfg.turnLength = math.MaxInt // It may run tasks in place, and each turn would deepen the stack.
	}
	cfg.requestInPlace = stream.IsImmediate(s) || cfg.prefetch == 1 && pool != nil && (pool.Limits().Workers > 1 || pool.Limits().PerCore)
	staged := lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		if cfg.prefetch == 1 {
			p := &publishOn[T]{cfg: cfg}
			p.Init(ctx, p, down)
			p.RunRemotely()
			return p
		}
		p := &batchingPublishOn[T]{publishOn: publishOn[T]{cfg: cfg}}
		p.Init(ctx, p, down)
		p.RunRemotely()
		return p
	})
	return func(source flux.Flux[T]) flux.Flux[T] {
		if queued, ok := stream.Flux[T](source).Source().(queuedSource[T]); ok && pool != nil && cfg.prefetch > 1 {
			return define(func(ctx context.Context, down flux.Subscriber[T]) { queued.AttachOn(ctx, s, cfg.prefetch, down) })
		}
		return staged(source)
	}
}

// A queuedSource has a queue of its own, which can be delivered on a pool and made longer
// by a prefetch. PublishOn then needs no second one. A unicast sink is such a source.
type queuedSource[T any] interface {
	AttachOn(ctx context.Context, pool scheduler.Scheduler, prefetch int64, down flux.Subscriber[T])
}

type publishOnConfig struct {
	on         scheduler.Scheduler
	prefetch   int64
	turnLength int
	// requestInPlace makes the worker itself ask the source for more, once it has left
	// the loop. A source that blocked there would keep the worker from the queued values,
	// so the request usually gets a goroutine. With a prefetch of one that would be a
	// goroutine for each value, and other workers can deliver whatever comes.
	requestInPlace bool
}

// publishOn by itself serves a prefetch of one. It is kept small, as there may be one for each key.
type publishOn[T any] struct {
	stream.Outlet[T]
	cfg     *publishOnConfig
	unasked atomic.Int32 // free places that the source has not been asked to fill
}

func (p *publishOn[T]) OnSubscribe(up flux.Subscription) {
	p.Outlet.OnSubscribe(up)
	up.Request(p.cfg.prefetch)
}

func (p *publishOn[T]) OnNext(v T) { p.Push(v) }

func (p *publishOn[T]) OnError(err error) { p.EndAfterQueue(err) }

func (p *publishOn[T]) Wake() {
	if err := stream.Wake(p.Env, p.cfg.on, p); err != nil {
		p.Refuse(err)
	}
}

func (p *publishOn[T]) Run() {
	p.Env.Run(func() {
		p.Resume(p.cfg.turnLength)
		if p.cfg.requestInPlace {
			p.requestMore()
		}
	})
}

func (p *publishOn[T]) requestMore() {
	if n := p.unasked.Swap(0); n > 0 {
		p.Up.Request(int64(n))
	}
}

// publishOnRequest is the task that asks a publishOn's source for more.
type publishOnRequest[T any] publishOn[T]

func (r *publishOnRequest[T]) Run() { r.Env.Run((*publishOn[T])(r).requestMore) }

func (p *publishOn[T]) Deliver(v T) {
	p.Down.OnNext(v)
	p.vacate(1)
}

// vacate arranges for the source to be asked to fill n places.
func (p *publishOn[T]) vacate(n int32) {
	if p.unasked.Add(n) == n && !p.cfg.requestInPlace {
		p.Env.Start((*publishOnRequest[T])(p))
	}
}

// batchingPublishOn takes values from its queue, and asks for more, many at a time.
type batchingPublishOn[T any] struct {
	publishOn[T]
	refill  stream.Refill
	stopped atomic.Bool
}

func (p *batchingPublishOn[T]) Stop() { p.stopped.Store(true) }

func (p *batchingPublishOn[T]) Deliver(v T) {
	delivered := p.DeliverBatch(v, p.refill.Left(p.cfg.prefetch), &p.stopped)
	n := p.refill.UseSeveral(delivered, p.cfg.prefetch)
	if n == 0 {
		return
	}
	if up, ok := p.Up.(stream.Detached); ok && up.RequestRunsNoStage() {
		p.Up.Request(n)
	} else {
		p.vacate(int32(n)) //nolint:gosec // A Refill counts in an int32.
	}
}

// SubscribeOn subscribes to the source on s, and makes its requests there. A source
// that works when it is asked, such as flux.FromSeq, therefore runs on s.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on, from s.
//
// Termination: with the source. If s refuses a task, the Flux fails with that
// error and the source is cancelled.
//
// Reactor: Flux.subscribeOn.
func SubscribeOn[T any](s scheduler.Scheduler) flux.Operator[T, T] {
	check.NotNil("operators.SubscribeOn", "scheduler", s != nil)
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) { stream.AttachOn(ctx, s, source, down) })
	}
}
