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

const (
	// batchSize is how many values are taken from the queue for one use of its lock,
	// which the producer contends for.
	batchSize = 32
	// turnLength is how many batches a stage delivers before it rejoins its pool's
	// queue, so that an endless Flux cannot keep a worker from the others.
	turnLength = 32
)

// PublishOn moves the stages below it onto s. It holds a worker only while it has
// something to deliver.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: prefetches 256 values; see [Prefetch].
//
// Termination: every ending, an error too, follows the queued values. If s refuses
// a task, the Flux fails at once with that error and the source is cancelled.
//
// Reactor: Flux.publishOn.
func PublishOn[T any](s scheduler.Scheduler, opts ...PrefetchOption) flux.Operator[T, T] {
	check.NotNil("operators.PublishOn", "scheduler", s != nil)
	cfg := &publishOnConfig{on: s, prefetch: stream.LargePrefetch, turnLength: turnLength}
	if stream.PoolOf(s) == nil {
		cfg.turnLength = math.MaxInt // It may run tasks in place, and each turn would deepen the stack.
	}
	for _, opt := range opts {
		cfg.prefetch = opt.size()
	}
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		p := &publishOn[T]{cfg: cfg}
		p.Init(ctx, p, down)
		p.RunRemotely()
		return p
	})
}

type publishOnConfig struct {
	on         scheduler.Scheduler
	prefetch   int64
	turnLength int
}

type publishOn[T any] struct {
	stream.Outlet[T]
	cfg     *publishOnConfig
	refill  stream.Refill
	stopped atomic.Bool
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

func (p *publishOn[T]) Run() { p.Resume(p.cfg.turnLength) }

func (p *publishOn[T]) Stop() { p.stopped.Store(true) }

func (p *publishOn[T]) Deliver(v T) {
	p.emit(v)
	if p.cfg.prefetch > 1 {
		p.deliverBatch()
	}
}

func (p *publishOn[T]) deliverBatch() {
	var batch [batchSize - 1]T
	n := 0
	p.Lock()
	for ; n < len(batch) && p.Queue.Len() > 0 && p.Claim(); n++ {
		batch[n] = p.Queue.Pop()
	}
	p.Unlock()
	for _, v := range batch[:n] {
		if p.stopped.Load() {
			p.Drop(v)
		} else {
			p.emit(v)
		}
	}
}

func (p *publishOn[T]) emit(v T) {
	p.Down.OnNext(v)
	p.refill.Use(p.Up, p.cfg.prefetch)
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
		return flux.New(func(ctx context.Context, down flux.Subscriber[T]) { stream.AttachOn(ctx, s, source, down) })
	}
}
