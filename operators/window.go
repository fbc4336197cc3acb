package operators

import (
	"context"
	"errors"
	"time"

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
// result. The rest of a cancelled window is discarded. Cancelling the result,
// as Take does, cancels the source once the open window is full or cancelled too. If
// that window still has no subscriber when the pipeline ends, or 30 s after the cancel, it
// fails and the source is cancelled.
//
// Reactor: Flux.window.
func Window[T any](size int) flux.Operator[T, flux.Flux[T]] {
	check.Positive("operators.Window", "size", size)
	return lift(func(ctx context.Context, down flux.Subscriber[flux.Flux[T]]) flux.Subscriber[T] {
		w := &windows[T]{size: size}
		w.Init(ctx, w, down)
		w.patience.Task = w
		return w
	})
}

// windowPatience is how long a source is kept, after a cancel, for a window that has
// been emitted but not subscribed. Its subscriber may be on its way through a scheduler.
const windowPatience = 30 * time.Second

var (
	errWindowTaken     = errors.New("operators.Window: a window can be subscribed only once")
	errWindowAbandoned = errors.New("operators.Window: the source was cancelled before this window was subscribed")
	errWindowDiscarded = errors.New("operators.Window: this window has been discarded")
)

type windows[T any] struct {
	stream.Outlet[flux.Flux[T]]
	source flux.Subscription // not the Outlet's Up: an open window can outlive a cancel
	size   int
	filled int
	open   *window[T]

	patience    env.Timer
	waiting     bool   // for the subscriber of the open window, after a cancel
	unwatch     func() // stops waiting for the end of the pipeline
	release     func() // set while the source is kept for the open window, after a cancel
	sourceEnded bool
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
		w.Queue.Push(flux.Flux[T](stream.NewFlux(windowSource[T]{w.open.attach, w.open})))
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
		w.close(nil, false)
	}
}

// close ends the open window.
func (w *windows[T]) close(err error, sourceEnded bool) {
	w.Lock()
	open := w.open
	w.open, w.sourceEnded = nil, sourceEnded
	w.Unlock()
	if open != nil {
		env.CopyError(err, 1)
		open.EndAfterQueue(err)
	}
	w.Stop()
}

func (w *windows[T]) OnComplete() {
	w.close(nil, true)
	w.Outlet.OnComplete()
}

func (w *windows[T]) OnError(err error) {
	w.close(err, true)
	w.Outlet.OnError(err)
}

// Stop cancels the source if the result has stopped and no open window needs it. It is
// called again whenever the open window changes.
func (w *windows[T]) Stop() {
	w.Lock()
	if !w.Stopped() {
		w.Unlock()
		return
	}
	needed := w.open != nil && !w.open.stopped
	waiting := needed && !w.open.subscribed
	begins, cancel := waiting && !w.waiting, !needed && !w.sourceEnded
	if release := w.release; needed && release == nil {
		w.release = w.Env.Keep(w.failOpenWindow)
	} else if !needed && release != nil {
		w.release = nil
		defer release()
	}
	if w.waiting = waiting; begins {
		w.Env.After(&w.patience, windowPatience)
	} else if !waiting && w.unwatch != nil {
		w.Env.Timers.Stop(&w.patience)
		w.unwatch()
	}
	w.Unlock()
	if cancel {
		w.Env.Run(w.source.Cancel) // The caller may be the window's subscriber, which can be outside our scope.
	}
	if begins {
		w.watchPipeline()
	}
}

func (w *windows[T]) watchPipeline() {
	unwatch := w.Env.Pipeline.OnClose(w.Run)
	w.Lock()
	w.unwatch = unwatch
	w.Unlock()
	w.Stop() // The wait may have ended meanwhile.
}

// Run gives up waiting for the open window's subscriber.
func (w *windows[T]) Run() {
	w.Lock()
	open := w.open
	abandoned := open != nil && !open.subscribed
	w.Unlock()
	if abandoned {
		w.Env.Run(func() { open.Fail(errWindowAbandoned) })
	}
}

func (w *windows[T]) failOpenWindow(err error) {
	w.Lock()
	open := w.open
	w.Unlock()
	if open != nil {
		open.Fail(err)
	}
}

// Drop discards the values of a window that was never emitted.
func (w *windows[T]) Drop(window flux.Flux[T]) {
	stream.Flux[T](window).Source().(windowSource[T]).Discard()
}

// A windowSource is what the Flux of a window is made of.
type windowSource[T any] struct {
	stream.SourceFunc[T]
	window *window[T]
}

// Discard is called when a stage has discarded the Flux.
func (s windowSource[T]) Discard() {
	s.window.parent.Lock()
	subscribed := s.window.subscribed
	s.window.parent.Unlock()
	if !subscribed {
		s.window.Fail(errWindowDiscarded)
	}
}

type window[T any] struct {
	stream.Branch[T]
	parent *windows[T]

	subscribed, stopped bool // under the parent's lock
}

func (w *window[T]) attach(ctx context.Context, down flux.Subscriber[T]) {
	e := env.Of(ctx)
	w.Env.Pipeline.Link(e.Pipeline)
	w.parent.Lock()
	w.Lock()
	first := w.Reserve(e, down)
	w.subscribed = true
	w.Unlock()
	w.parent.Unlock()
	if first {
		w.parent.Stop()
		w.Open()
	} else {
		stream.EndEmpty(down, errWindowTaken)
	}
}

func (w *window[T]) Stop() {
	w.parent.Lock()
	w.stopped = true
	w.parent.Unlock()
	w.parent.Stop()
}
