package flux

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"sync"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/stream"
)

// All returns an iterator that subscribes each time it is ranged over. An error
// comes once, last, with a zero value. Leaving the loop cancels the pipeline.
//
// Demand: a source that emits as soon as it is asked is asked for one value for each
// iteration of the loop. From a source that emits later, up to 256 values are prefetched.
//
// The loop cannot go on while a source is blocking its goroutine, as [FromSeq] may.
// The loop ends only when the pipeline's functions have returned. If one fails after the
// loop has been left, the error is logged.
//
// Reactor: Flux.toIterable.
func (f Flux[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		wanted := true
		err := f.pull(ctx, func(v T) (bool, error) {
			wanted = yield(v, nil)
			return wanted, nil
		})
		if err != nil && wanted {
			var zero T
			yield(zero, err)
		} else if err != nil {
			slog.ErrorContext(ctx, "flux: a pipeline failed after the loop over All was left", "error", err)
		}
	}
}

// pull calls take with each value, on this goroutine, until it wants no more or fails.
func (f Flux[T]) pull(ctx context.Context, take func(T) (more bool, err error)) (err error) {
	e := env.NewAwaited(ctx)
	p := &puller[T]{ctx: ctx, env: e}
	f.subscribe(e, p)
	defer func() {
		p.close(err)
		done := make(chan struct{})
		e.Run(func() { e.AfterWork(func() { close(done) }) }) // AfterWork expects its caller to be inside.
		err = e.Pipeline.Result(cmp.Or(err, awaitSignal(ctx, done)))
	}()
	for more := true; more; {
		var v T
		if v, more, err = p.next(); more {
			more, err = take(v)
		}
	}
	return err
}

// puller lets one goroutine take values at its own pace.
type puller[T any] struct {
	ctx context.Context //nolint:containedctx // It lives as long as one loop.
	env *env.Env
	up  Subscription

	mu        sync.Mutex
	queue     queue.Queue[T]
	requested int // and not yet received
	signalled chan struct{}
	ended     bool
	closed    bool
	err       error
}

func (p *puller[T]) OnSubscribe(up Subscription) { p.up = up }

func (p *puller[T]) OnNext(v T) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		stream.Discard(p.env, v)
		return
	}
	p.requested--
	p.queue.Push(v)
	p.wakeAndUnlock()
}

func (p *puller[T]) OnError(err error) {
	p.mu.Lock()
	if p.ended, p.err = true, err; p.closed {
		defer p.env.DropError(err)
	}
	p.wakeAndUnlock()
}

func (p *puller[T]) OnComplete() { p.OnError(nil) }

func (p *puller[T]) wakeAndUnlock() {
	if p.signalled != nil {
		close(p.signalled)
		p.signalled = nil
	}
	p.mu.Unlock()
}

// shortfall is how much to request now. A request that is still unanswered
// shows that the source does not run on this goroutine, so that asking for more
// neither delays the values at hand nor computes any that may go unused.
func (p *puller[T]) shortfall() int {
	ahead := p.requested + p.queue.Len()
	switch {
	case p.ended:
		return 0
	case ahead == 0:
		return 1
	case p.requested > 0 && ahead <= stream.LargePrefetch*3/4:
		return stream.LargePrefetch - ahead
	}
	return 0
}

func (p *puller[T]) next() (v T, ok bool, err error) {
	for {
		p.mu.Lock()
		queued := p.queue.Len() > 0
		switch n := p.shortfall(); {
		case queued && p.ctx.Err() != nil:
			p.mu.Unlock()
			return v, false, context.Cause(p.ctx)
		case n > 0:
			p.requested += n
			p.mu.Unlock()
			p.up.Request(int64(n))
		case queued:
			v = p.queue.Pop()
			p.mu.Unlock()
			return v, true, nil
		case p.ended:
			err, p.err = p.err, nil
			p.mu.Unlock()
			return v, false, err
		default:
			signalled := make(chan struct{})
			p.signalled = signalled
			p.mu.Unlock()
			if stuck := awaitSignal(p.ctx, signalled); stuck != nil {
				return v, false, p.env.Pipeline.Checkpoints.Explain(stuck)
			}
		}
	}
}

func (p *puller[T]) close(err error) {
	cancelFor(err, p.env, p.up)
	p.mu.Lock()
	p.closed = true
	unread, unseen := p.queue.Take(), p.err
	p.mu.Unlock()
	p.env.DropError(unseen)
	for unread.Len() > 0 {
		stream.Discard(p.env, unread.Pop())
	}
}
