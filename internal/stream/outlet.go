package stream

import (
	"context"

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

// Deliver implements Stage.
func (o *Outlet[T]) Deliver(v T) { o.Down.OnNext(v) }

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
	b.mode |= noSubscriber
}

// Reserve makes down the subscriber, unless there has been one. It needs the
// lock, and is followed by Open.
func (b *Branch[T]) Reserve(down Subscriber[T]) bool {
	if b.Down != nil {
		return false
	}
	b.Down = down
	return true
}

// Open subscribes the reserved subscriber and lets signals flow to it.
func (b *Branch[T]) Open() {
	b.Down.OnSubscribe(b.stage)
	b.Lock()
	b.mode &^= noSubscriber
	b.DrainAndUnlock()
}
