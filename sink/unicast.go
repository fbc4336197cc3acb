package sink

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
	"github.com/sluice/sluice/scheduler"
)

var errSecondSubscriber = errors.New("sink: a unicast sink allows only one subscriber")

// unicast is the kind of sink that has one subscriber.
//
// Entering the subscriber's scope would double the cost of each value. The scope cannot be
// over until the sink has been cancelled, so it is entered only then, on behalf of whoever
// is delivering.
type unicast[T any] struct {
	stream.Branch[T]
	buffer[T]
	pool    scheduler.Scheduler // nil unless PublishOn comes next
	batched int                 // values that have left the queue in the batch being delivered
	stopped atomic.Bool
	exited  atomic.Bool // a Goexit has ended the goroutine that was delivering
	inside  atomic.Bool // Stop has entered the scope
}

func newUnicast[T any](size int) *unicast[T] {
	check.Positive("sink.NewUnicast", "buffer", size)
	u := &unicast[T]{}
	u.Init(nil, u)
	u.drain, u.size = &u.Drain, size
	return u
}

// pass delivers v with no lock if it can, and reports whether it did. A nil sink cannot.
func (u *unicast[T]) pass(v T) bool {
	if u == nil || !u.TryBypass() {
		return false
	}
	returned := false
	defer func() {
		if !returned {
			u.failForGoexit()
		}
	}()
	u.Down.OnNext(v)
	u.EndBypass()
	returned = true
	return true
}

func (u *unicast[T]) failForGoexit() {
	u.exited.Store(true)
	defer u.leave()
	u.Env.Pipeline.FailForGoexit()
}

func (u *unicast[T]) Attach(ctx context.Context, down flux.Subscriber[T]) {
	u.AttachOn(ctx, nil, 0, down)
}

// AttachOn lets PublishOn deliver the sink's own queue on pool.
func (u *unicast[T]) AttachOn(ctx context.Context, pool scheduler.Scheduler, prefetch int64, down flux.Subscriber[T]) {
	u.Lock()
	if u.Env != nil {
		u.Unlock()
		stream.EndEmpty(down, errSecondSubscriber)
		return
	}
	u.Env, u.Down, u.pool = env.Of(ctx), down, pool
	if pool != nil {
		u.RunRemotely()
		u.size += int(min(prefetch, int64(math.MaxInt-u.size)))
		u.emitters.Wake(u.room())
	}
	u.Unlock()
	u.Open()
}

// Wake implements stream.Waker.
func (u *unicast[T]) Wake() { _ = stream.Wake(u.Env, u.pool, u) } // A pool refuses no such task.

// Run implements env.Task.
func (u *unicast[T]) Run() { u.Env.Run(func() { u.Resume(stream.TurnLength) }) }

// Claim implements stream.Stage.
func (u *unicast[T]) Claim() bool {
	if u.pool == nil {
		return !u.handsOver() && u.noteClaim(u.Branch.Claim())
	}
	claimed := u.Branch.Claim()
	if claimed { // The value keeps its place until its batch has been delivered.
		u.size--
		u.batched++
	}
	return claimed
}

// Deliver implements stream.Stage.
func (u *unicast[T]) Deliver(v T) {
	if u.pool != nil {
		u.DeliverBatch(v, stream.BatchSize, &u.stopped)
		u.Lock()
		u.size, u.batched = u.size+u.batched, 0
		u.emitters.Wake(u.room())
		u.Unlock()
		return
	}
	returned := false
	defer func() {
		if !returned {
			u.failForGoexit()
		}
	}()
	u.Down.OnNext(v)
	returned = true
}

// Finish implements stream.Stage.
func (u *unicast[T]) Finish(err error) { u.Env.Run(func() { u.Branch.Finish(err) }) }

// Stop implements stream.Stage.
func (u *unicast[T]) Stop() {
	u.stopped.Store(true)
	u.Close(nil)
	u.inside.Store(u.pool == nil && u.Env.Scope.Enter())
	if u.exited.Load() {
		u.leave()
	} else {
		u.RequestAfterLoop((*unicastExit[T])(u), 1)
	}
}

func (u *unicast[T]) leave() {
	if u.inside.Swap(false) {
		u.Env.Scope.Leave()
	}
}

// unicastExit is a unicast in its role as something to do when the loop has been left.
type unicastExit[T any] unicast[T]

func (u *unicastExit[T]) Request(int64) {
	u.Down = nil // Whoever keeps the sink does not keep the subscriber.
	(*unicast[T])(u).leave()
}
