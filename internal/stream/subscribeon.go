package stream

import (
	"context"
	"sync"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/scheduler"
)

// AttachOn subscribes down to source on s, and makes its requests there.
func AttachOn[T any](ctx context.Context, s scheduler.Scheduler, source Source[T], down Subscriber[T]) {
	o := &subscribeOn[T]{on: s, source: source, scheduled: true, refusable: PoolOf(s) == nil}
	o.Env, o.Down = env.Of(ctx), down
	down.OnSubscribe(o)
	o.wake()
}

type subscribeOn[T any] struct {
	Interruptible[T]
	on        scheduler.Scheduler
	source    Source[T]
	refusable bool

	mu         sync.Mutex
	unsent     int64
	scheduled  bool
	subscribed bool
}

func (o *subscribeOn[T]) OnNext(v T) {
	if o.refusable {
		o.Interruptible.OnNext(v)
	} else {
		o.Down.OnNext(v) // Only a refusal could interrupt it.
	}
}

// Request schedules a task even while one is running, since that one may be
// blocked in a source that waits for this very demand.
func (o *subscribeOn[T]) Request(n int64) {
	o.mu.Lock()
	o.unsent = Add(o.unsent, n)
	wake := !o.scheduled
	o.scheduled = true
	o.mu.Unlock()
	if wake {
		o.wake()
	}
}

// RequestRunsNoStage implements Detached.
func (o *subscribeOn[T]) RequestRunsNoStage() bool { return !o.refusable }

func (o *subscribeOn[T]) wake() {
	if err := Wake(o.Env, o.on, o); err != nil {
		o.Interrupt(err)
	}
}

func (o *subscribeOn[T]) Run() { o.Env.Run(o.forward) }

func (o *subscribeOn[T]) forward() {
	o.mu.Lock()
	n, first := o.unsent, !o.subscribed
	o.unsent, o.scheduled, o.subscribed = 0, false, true
	o.mu.Unlock()
	if n > 0 {
		o.Arbiter.Request(n)
	}
	if first {
		o.source.Attach(o.Env, o)
	}
}
