package stream

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
)

// Outlet is a Drain that feeds one subscriber. It is a complete Stage.
type Outlet[T any] struct {
	Drain[T]

	Env  *env.Env
	Down Subscriber[T]
}

// Init binds the Outlet to the stage that embeds it and to its subscriber.
func (o *Outlet[T]) Init(ctx context.Context, stage Stage[T], down Subscriber[T]) {
	o.stage, o.Env, o.Down = stage, env.Of(ctx), down
}

// OnSubscribe gives Down the stage as its Subscription. A source passes nil.
func (o *Outlet[T]) OnSubscribe(up Subscription) {
	o.Up = up
	o.Down.OnSubscribe(o.stage)
}

// Environment implements Stage.
func (o *Outlet[T]) Environment() *env.Env { return o.Env }

// EnterAndUnlock is DrainAndUnlock for a goroutine that may be outside the stage's Scope.
func (o *Outlet[T]) EnterAndUnlock() {
	if !o.Env.Run(o.DrainAndUnlock) {
		o.DrainAndUnlock() // It has been cancelled, so this only discards.
	}
}

// Deliver implements Stage.
func (o *Outlet[T]) Deliver(v T) { o.Down.OnNext(v) }

const (
	// BatchSize is how many values DeliverBatch takes from the queue for one use of its lock,
	// which the producer contends for.
	BatchSize = 32
	// TurnLength is how many batches a stage delivers before it rejoins its pool's
	// queue, so that an endless Flux cannot keep a worker from the others.
	TurnLength = 32
)

// DeliverBatch is for the Deliver of a stage that runs on a scheduler. It delivers first, and
// then more values that it claims, until stopped is set. It returns how many, at most limit.
func (o *Outlet[T]) DeliverBatch(first T, limit int32, stopped *atomic.Bool) int32 {
	o.Down.OnNext(first)
	var batch [BatchSize - 1]T
	var n, sent int32
	o.Lock()
	for ; n < min(limit, BatchSize)-1 && o.Queue.Len() > 0 && o.stage.Claim(); n++ {
		batch[n] = o.Queue.Pop()
	}
	o.Unlock()
	defer func() { // It is deferred so that a Goexit below loses none.
		for _, v := range batch[sent:n] {
			o.Drop(v)
		}
	}()
	for sent < n && !stopped.Load() {
		sent++
		o.Down.OnNext(batch[sent-1])
	}
	return 1 + sent
}

// Drop implements Stage.
func (o *Outlet[T]) Drop(v T) { Discard(o.Env, v) }

// Finish implements Stage.
func (o *Outlet[T]) Finish(err error) { Finish(o.Down, err) }

// Branch is an Outlet that is filled before its one subscriber comes, such as
// a group or a window.
type Branch[T any] struct{ Outlet[T] }

// Init binds the Branch to the stage that embeds it.
func (b *Branch[T]) Init(e *env.Env, stage Stage[T]) {
	b.stage, b.Env = stage, e
	b.mode |= noSubscriber | branch
}

// Reserve makes down, a stage that has e, the subscriber, unless there has been one. It
// needs the lock, and is followed by Open.
func (b *Branch[T]) Reserve(e *env.Env, down Subscriber[T]) bool {
	if b.Down != nil {
		return false
	}
	if b.Down = down; e.Scope != b.Env.Scope && e.Scope != nil {
		b.Down = Entering(e, down)
	}
	return true
}

// Open subscribes the reserved subscriber and lets signals flow to it.
func (b *Branch[T]) Open() {
	b.Down.OnSubscribe(b.stage)
	b.Lock()
	b.mode &^= noSubscriber
	b.DrainAndUnlock()
}
