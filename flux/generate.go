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
// in a loop that blocks. A terminal does not return until fn has.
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
	return New(func(ctx context.Context, down Subscriber[T]) {
		g := &generate[T]{fn: fn}
		g.Init(ctx, g, down)
		g.ctx, g.endContext = env.WithCancel(g.Env)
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
	env.JobPlace
	fn         func(context.Context, func(T) error) error
	ctx        context.Context //nolint:containedctx // It lives as long as one subscription.
	endContext context.CancelCauseFunc

	started bool
	room    chan struct{} // closed to wake those that wait in emit
}

func (g *generate[T]) Request(n int64) {
	g.Lock()
	start := n > 0 && !g.started && !g.Ended()
	g.started = g.started || start
	g.Demand = stream.Add(g.Demand, n)
	g.wakeEmitters()
	g.Unlock() // No value waits for demand in the queue, so there is nothing to deliver.
	if !start {
		return
	}
	g.Env.Pipeline.MarkLongJob()
	if err := g.Env.StartJob(g); err != nil {
		g.Fail(err)
	}
}

func (g *generate[T]) Run() { g.Env.Pipeline.Run(func() { g.EndAfterQueue(g.invoke()) }) }

func (g *generate[T]) invoke() (err error) {
	defer g.Env.Pipeline.End(g)
	if g.ctx.Err() != nil {
		return context.Cause(g.ctx)
	}
	if !g.Env.Resource.Enter() {
		return env.ErrReleased
	}
	defer g.Env.Resource.Leave()
	defer Recover(&err)
	return g.fn(g.ctx, g.emit)
}

func (g *generate[T]) emit(v T) error {
	for {
		room, err := g.offer(v)
		if room == nil {
			return err
		}
		if err := env.Await(g.ctx, room); err != nil {
			return err
		}
	}
}

// offer emits v or refuses it. If it can do neither yet, it returns what to wait for.
func (g *generate[T]) offer(v T) (room <-chan struct{}, err error) {
	g.Lock()
	switch {
	case g.Stopped():
		err = g.Env.Cause()
	case g.Ended():
		err = errLateEmit
	case g.Demand > 0 && g.Queue.Len() == 0:
		g.Queue.Push(v)
		g.Env.Pipeline.Run(g.DrainAndUnlock) // The caller may be a goroutine of the user's.
		return nil, nil
	default:
		if g.room == nil {
			g.room = make(chan struct{})
		}
		room = g.room
	}
	g.Unlock()
	return room, err
}

func (g *generate[T]) Claim() bool {
	g.wakeEmitters()
	return g.Outlet.Claim()
}

// wakeEmitters needs the lock.
func (g *generate[T]) wakeEmitters() {
	if g.room != nil {
		close(g.room)
		g.room = nil
	}
}

func (g *generate[T]) Stop() { g.endContext(g.Env.Cause()) }

func (g *generate[T]) Finish(err error) {
	g.endContext(nil)
	g.Outlet.Finish(err)
}
