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
// Entering the subscriber's scope for each value would add a third to its cost. So the sink
// stays inside from its subscription until its last signal has returned.
type unicast[T any] struct {
	stream.Branch[T]
	buffer[T]
	pool    scheduler.Scheduler // nil unless PublishOn comes next
	batched int                 // values that have left the queue in the batch being delivered
	stopped atomic.Bool
	inside  atomic.Bool // the subscriber's scope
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
	defer func() { // This is guarded, spelt out to save two calls.
		if !returned {
			u.failForGoexit()
		}
	}()
	u.Down.OnNext(v)
	u.EndBypass()
	returned = true
	return true
}

// guarded calls fn, which calls the subscriber or a hook. If one ends the goroutine, no
// signal will ever follow.
func (u *unicast[T]) guarded(fn func()) {
	returned := false
	defer func() {
		if !returned {
			u.failForGoexit()
		}
	}()
	fn()
	returned = true
}

func (u *unicast[T]) failForGoexit() {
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
	if u.inside.Store(pool == nil && u.Env.Scope.Enter()); pool != nil {
		u.RunRemotely()
		u.size += int(min(prefetch, int64(math.MaxInt-u.size)))
		u.emitters.Wake(u.room())
	}
	u.Unlock()
	u.guarded(u.Open)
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
	if u.pool == nil {
		u.guarded(func() { u.Down.OnNext(v) })
		return
	}
	u.DeliverBatch(v, stream.BatchSize, &u.stopped)
	u.Lock()
	u.size, u.batched = u.size+u.batched, 0
	u.emitters.Wake(u.room())
	u.Unlock()
}

// Drop implements stream.Stage.
func (u *unicast[T]) Drop(v T) { u.guarded(func() { u.Branch.Drop(v) }) }

// Finish implements stream.Stage.
func (u *unicast[T]) Finish(err error) {
	defer u.leave()
	u.Env.Run(func() { u.Branch.Finish(err) })
}

// Stop implements stream.Stage.
func (u *unicast[T]) Stop() {
	u.stopped.Store(true)
	u.Close(nil)
	u.RequestAfterLoop((*unicastExit[T])(u), 1)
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
