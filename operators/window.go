package operators

import (
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Window splits the source into Fluxes of size values. A window opens with its
// first value, and can be subscribed once. With 2, and each window collected:
//
//	source: -a-b---c-d---e-|
//	result: ---[ab]--[cd]--([e]|)
//
// Demand: size values are requested for each window requested. They wait in their
// window until its subscriber requests them.
//
// Termination: the source's ending goes to the open window, and then to the
// result. The rest of a cancelled window is discarded. Cancelling the result
// cancels the source, once the open window, if it has a subscriber, has ended.
//
// Reactor: Flux.window.
func Window[T any](size int) flux.Operator[T, flux.Flux[T]] {
	check.Positive("operators.Window", "size", size)
	return lift(func(ctx context.Context, down flux.Subscriber[flux.Flux[T]]) flux.Subscriber[T] {
		w := &windows[T]{size: size}
		w.Init(ctx, w, down)
		return w
	})
}

var (
	errWindowTaken     = errors.New("operators.Window: a window can be subscribed only once")
	errWindowAbandoned = errors.New("operators.Window: the source was cancelled before this window was subscribed")
)

type windows[T any] struct {
	stream.Outlet[flux.Flux[T]]
	source flux.Subscription // not the Outlet's Up: an open window can outlive a cancel
	size   int
	filled int
	open   *window[T]

	sourceFailed bool
}

func (w *windows[T]) OnSubscribe(up flux.Subscription) {
	w.source = up
	w.Outlet.OnSubscribe(nil)
}

func (w *windows[T]) Request(n int64) {
	w.Outlet.Request(n)
	w.RequestAfterLoop(w.source, stream.Multiply(n, w.size))
}

func (w *windows[T]) OnNext(v T) {
	w.Lock()
	if w.filled == 0 && !w.Ended() {
		w.open = &window[T]{parent: w}
		w.open.Init(w.Env, w.open)
		w.Queue.Push(flux.New(w.open.attach))
	}
	open := w.open
	w.filled = (w.filled + 1) % w.size
	last := w.filled == 0
	w.DrainAndUnlock()
	if open == nil {
		stream.Discard(w.Env, v)
		return
	}
	open.Push(v)
	if last {
		w.close(nil)
		w.Stop()
	}
}

// close ends the open window.
func (w *windows[T]) close(err error) {
	w.Lock()
	open := w.open
	w.open = nil
	w.Unlock()
	if open != nil {
		open.EndAfterQueue(err)
	}
}

func (w *windows[T]) OnComplete() {
	w.close(nil)
	w.Outlet.OnComplete()
}

func (w *windows[T]) OnError(err error) {
	w.close(err)
	w.Lock()
	w.sourceFailed = true
	w.Unlock()
	w.Outlet.OnError(err)
}

// Stop cancels the source if the result has stopped and no window is being read.
func (w *windows[T]) Stop() {
	w.Lock()
	open := w.open
	unwanted := w.Stopped() && !w.sourceFailed && (open == nil || !open.read)
	if unwanted {
		w.open = nil
	}
	w.Unlock()
	if !unwanted {
		return
	}
	w.source.Cancel()
	if open != nil {
		open.Fail(errWindowAbandoned)
	}
}

// Drop discards the values of a window that was never emitted.
func (w *windows[T]) Drop(window flux.Flux[T]) {
	cancel := stream.NewTrigger[T](nil)
	cancel.Cancel()
	window.Attach(w.Env, cancel)
}

type window[T any] struct {
	stream.Branch[T]
	parent *windows[T]
	read   bool // it has a subscriber that has not cancelled; under the parent's lock
}

func (w *window[T]) attach(ctx context.Context, down flux.Subscriber[T]) {
	w.Env.Pipeline.Link(env.Of(ctx).Pipeline)
	w.parent.Lock()
	w.Lock()
	first := w.Reserve(down)
	w.read = w.read || first
	w.Unlock()
	w.parent.Unlock()
	if first {
		w.Open()
	} else {
		stream.EndEmpty(down, errWindowTaken)
	}
}

func (w *window[T]) Stop() {
	w.parent.Lock()
	w.read = false
	w.parent.Unlock()
	w.parent.Stop()
}
