package flux

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Subscribe starts a pipeline that feeds s. Stages that need no other goroutine
// run before it returns.
//
// When ctx ends, the pipeline is cancelled and s gets one OnError with
// [context.Cause] of ctx. A request for less than one value, or a panic in
// OnSubscribe or OnNext, ends it in the same way with an error that says so. A
// panic in OnError or OnComplete is logged.
//
// Unlike a terminal such as [Flux.Listen], it does not wait for the pipeline's functions:
// some may still be running when s has its ending. If one then panics, that is logged.
func (f Flux[T]) Subscribe(ctx context.Context, s Subscriber[T]) {
	check.NotNil("flux.Flux.Subscribe", "subscriber", s != nil)
	f.subscribe(env.NewPipeline(ctx), s)
}

func (f Flux[T]) subscribe(e *env.Env, s Subscriber[T]) {
	g := &guard[T]{env: e, down: s, ctxDone: e.Done()}
	e.Pipeline.OnGoexit(func(err error) { e.Run(func() { g.abort(err) }) })
	g.serial.Enter() // No ending may overtake OnSubscribe.
	if g.ctxDone != nil {
		g.unwatch = e.Runtime.Watch(e.Context, func() {
			e.Pipeline.OnClose(e.WaitFor(0)) // The ending cannot overtake a value that the subscriber is blocked on.
			e.Run(g.contextEnded)
		})
	}
	e.Run(func() {
		if g.greet() {
			f.Attach(e, g)
		}
	})
}

// guard stands between a pipeline and its subscriber. It enforces, in one place,
// the rules that would otherwise cost every stage something.
type guard[T any] struct {
	up         stream.Arbiter
	serial     stream.Serial
	env        *env.Env
	down       Subscriber[T]
	ctxDone    <-chan struct{}
	unwatch    func() bool
	subscribed atomic.Bool
	cancelled  atomic.Bool
}

// greet calls OnSubscribe, and reports whether the source is to be subscribed.
func (g *guard[T]) greet() bool {
	defer g.leave()
	if err := try(func() { g.down.OnSubscribe(g) }); err != nil {
		g.abort(err)
	}
	ended := g.env.Err() != nil
	if ended {
		g.contextEnded()
	}
	return !ended
}

func (g *guard[T]) Request(n int64) {
	if n <= 0 {
		g.abort(fmt.Errorf("flux: Request: n must be positive, got %d (Reactive Streams rule 3.9)", n))
		return
	}
	g.env.Run(func() { g.up.Request(n) })
}

func (g *guard[T]) Cancel() {
	g.cancelled.Store(true)
	g.env.Run(func() { g.end(nil) })
}

// Explain adds the pipeline's checkpoints to err. Package virtualtime looks for it.
func (g *guard[T]) Explain(err error) error { return g.env.Pipeline.Checkpoints.Explain(err) }

func (g *guard[T]) OnSubscribe(up Subscription) {
	if g.subscribed.Swap(true) {
		up.Cancel() // Reactive Streams rule 2.5.
		return
	}
	g.up.Switch(up)
}

func (g *guard[T]) OnNext(v T) {
	// The watcher alone would let a fast source run on for a while.
	if g.ctxDone != nil && env.Closed(g.ctxDone) {
		g.contextEnded()
	}
	if !g.serial.Enter() {
		stream.Discard(g.env, v)
		return
	}
	returned := false
	defer func() {
		if !returned {
			g.abort(whyNoReturn(recover()))
		}
		g.leave()
	}()
	g.down.OnNext(v)
	returned = true
}

func (g *guard[T]) OnError(err error) { g.upstreamEnded(err) }

func (g *guard[T]) OnComplete() { g.upstreamEnded(nil) }

func (g *guard[T]) upstreamEnded(err error) {
	g.up.Forget()
	// A stage may have noticed the end of the context first, and put it another way.
	if g.env.Err() != nil {
		g.env.DropError(err)
		err = g.contextError()
	}
	if g.serial.End(g.env, err) {
		g.finish()
	}
}

func (g *guard[T]) contextEnded() { g.abort(g.contextError()) }

func (g *guard[T]) contextError() error {
	if errors.Is(g.env.Err(), context.DeadlineExceeded) {
		return g.Explain(context.Cause(g.env))
	}
	return context.Cause(g.env)
}

func (g *guard[T]) abort(err error) {
	g.env.SetCause(err)
	g.end(err)
}

// end cancels the pipeline, and gives the subscriber err unless it has cancelled.
func (g *guard[T]) end(err error) {
	if g.serial.End(g.env, err) {
		defer g.finish() // It is deferred because the cancel may run a hook that calls Goexit.
	}
	g.up.Cancel()
}

func (g *guard[T]) leave() {
	if g.serial.Leave() {
		g.finish()
	}
}

func (g *guard[T]) finish() {
	if g.unwatch != nil {
		g.unwatch()
	}
	defer g.env.Pipeline.Close()
	down := g.down
	g.down = nil // Whoever keeps the Subscription does not keep the subscriber.
	ending := g.serial.Err()
	if g.cancelled.Load() {
		g.env.DropError(ending)
		return
	}
	if ending != nil {
		g.env.Fail(ending)
	}
	if err := try(func() { stream.Finish(down, ending) }); err != nil {
		slog.ErrorContext(g.env, "flux: a subscriber panicked in OnError or OnComplete", "error", err)
	}
}
