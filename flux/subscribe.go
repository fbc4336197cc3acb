package flux

import (
	"context"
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
func (f Flux[T]) Subscribe(ctx context.Context, s Subscriber[T]) {
	check.NotNil("flux.Flux.Subscribe", "subscriber", s != nil)
	g := &guard[T]{env: env.NewPipeline(ctx), down: s, ctxDone: ctx.Done()}
	g.serial.Enter() // No ending may overtake OnSubscribe.
	if g.ctxDone != nil {
		g.unwatch = g.env.Runtime.Watch(ctx, g.contextEnded)
	}
	if err := try(func() { s.OnSubscribe(g) }); err != nil {
		g.abort(err)
	}
	ended := ctx.Err() != nil
	if ended {
		g.contextEnded()
	}
	g.leave()
	if !ended {
		f.Attach(g.env, g)
	}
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

func (g *guard[T]) Request(n int64) {
	if n <= 0 {
		g.abort(fmt.Errorf("flux: Request: n must be positive, got %d (Reactive Streams rule 3.9)", n))
		return
	}
	g.up.Request(n)
}

func (g *guard[T]) Cancel() {
	g.cancelled.Store(true)
	g.abort(context.Canceled)
}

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
	if err := g.deliver(v); err != nil {
		g.abort(err)
	}
	g.leave()
}

func (g *guard[T]) deliver(v T) (err error) {
	defer Recover(&err)
	g.down.OnNext(v)
	return nil
}

func (g *guard[T]) OnError(err error) { g.upstreamEnded(err) }

func (g *guard[T]) OnComplete() { g.upstreamEnded(nil) }

func (g *guard[T]) upstreamEnded(err error) {
	g.up.Forget()
	// A stage may have noticed the end of the context first, and put it another way.
	if g.env.Err() != nil {
		err = context.Cause(g.env)
	}
	if g.serial.End(err) {
		g.finish()
	}
}

func (g *guard[T]) contextEnded() { g.abort(context.Cause(g.env)) }

func (g *guard[T]) abort(err error) {
	now := g.serial.End(err)
	g.up.Cancel()
	if now {
		g.finish()
	}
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
	down := g.down
	g.down = nil // Whoever keeps the Subscription does not keep the subscriber.
	if g.cancelled.Load() {
		return
	}
	if err := try(func() { stream.Finish(down, g.serial.Err()) }); err != nil {
		slog.ErrorContext(g.env, "flux: a subscriber panicked in OnError or OnComplete", "error", err)
	}
}
