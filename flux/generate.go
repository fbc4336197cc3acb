package flux

import (
	"context"
	"errors"
	"iter"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Generate calls fn on a goroutine of its own, once per subscription, and emits each
// value that fn passes to emit. It is the usual way to read pages, rows or messages
// in a loop that blocks.
//
//	result: -a-b-|
//
// The context given to fn ends when the subscription does. From then on emit returns
// an error, which fn should return. A value that emit has refused is still the
// caller's, so it is not discarded. emit is safe from several goroutines.
//
// Demand: fn is called at the first request, and emit waits for demand.
//
// Termination: completes when fn returns nil, and fails with its error or panic.
//
// Reactor: Flux.generate or Flux.create, then subscribeOn.
func Generate[T any](fn func(ctx context.Context, emit func(T) error) error) Flux[T] {
	check.NotNil("flux.Generate", "fn", fn != nil)
	return define(func(ctx context.Context, down Subscriber[T]) {
		g := &generate[T]{fn: fn}
		g.Init(ctx, g, down)
		g.ctx.Init(g.Env)
		g.OnSubscribe(nil)
	})
}

// FromSeq2 is [Generate] for an iterator of values and errors. It ends at the first
// error. The iterator is given no context, so after a cancel the terminal waits for its
// next value. If it needs a context, make it and range over it inside [Generate].
//
//	result: (ab|)
//
// Demand: seq is read one value ahead of demand. A cancel discards that value.
//
// Termination: completes when seq ends, and fails with its first error or its panic.
//
// Reactor: Flux.fromIterable, then subscribeOn.
func FromSeq2[T any](seq iter.Seq2[T, error]) Flux[T] {
	check.NotNil("flux.FromSeq2", "seq", seq != nil)
	return Generate(func(ctx context.Context, emit func(T) error) error {
		for v, err := range seq {
			if err != nil {
				return err
			}
			if err := emit(v); err != nil {
				Discard(ctx, v)
				return err
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		return nil
	})
}

var errLateEmit = errors.New("flux.Generate: emit was called after the function had returned")

type generate[T any] struct {
	stream.Outlet[T]
	fn  func(context.Context, func(T) error) error
	ctx env.CallContext

	started  bool
	emitters stream.Waiters
}

func (g *generate[T]) Request(n int64) {
	g.Lock()
	start := n > 0 && !g.started && !g.Ended()
	g.started = g.started || start
	g.Demand = stream.Add(g.Demand, n)
	g.emitters.Wake(1)
	g.Unlock() // No value waits for demand in the queue, so there is nothing to deliver.
	if start {
		g.Env.Start(g)
	}
}

func (g *generate[T]) Run() {
	g.Env.Run(func() {
		if wanted, err := g.invoke(); wanted {
			g.EndAfterQueue(err)
		}
	})
}

func (g *generate[T]) invoke() (wanted bool, err error) {
	defer func() { wanted = g.ctx.Return(err) }()
	if err := g.ctx.Begin(); err != nil {
		return false, err
	}
	defer Recover(&err)
	return true, g.fn(&g.ctx, g.emit)
}

func (g *generate[T]) emit(v T) error {
	g.Lock()
	for !g.Ended() && (g.Demand == 0 || g.Queue.Len() > 0) {
		if err := g.emitters.Wait(&g.ctx, g); err != nil {
			g.Unlock()
			return err
		}
	}
	switch {
	case g.Stopped():
		g.Unlock()
		g.Stop() // Whoever stopped it may not have ended the context yet.
		return context.Cause(&g.ctx)
	case g.Ended():
		g.Unlock()
		return errLateEmit
	}
	g.Queue.Push(v)
	g.EnterAndUnlock() // The caller may be a goroutine of the user's.
	return nil
}

func (g *generate[T]) Claim() bool {
	claimed := g.Outlet.Claim()
	if g.Demand > 0 {
		g.emitters.Wake(1)
	}
	return claimed
}

func (g *generate[T]) Stop() {
	g.ctx.Cancel(g.Env.Cause(), env.FuncOf(g.fn))
	g.ctx.End(g.Env.Cause()) // Unlike a call, a loop does not keep its context.
}

func (g *generate[T]) Finish(err error) {
	g.ctx.End(nil)
	g.Outlet.Finish(err)
}
