package flux

import (
	"context"
	"iter"
	"sync"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/stream"
)

// FromSeq emits the values of seq, which it ranges over once per subscription.
//
//	result: (abc|)
//
// Demand: seq is advanced only for a value that has been requested, on the
// goroutine that requests it. Its end is therefore noticed only with demand.
//
// Termination: completes when seq ends, and fails if it panics. Cancelling stops
// seq at its next value.
//
// Reactor: Flux.fromIterable, Flux.fromStream and Flux.generate.
func FromSeq[T any](seq iter.Seq[T]) Flux[T] {
	check.NotNil("flux.FromSeq", "seq", seq != nil)
	return New(func(ctx context.Context, down Subscriber[T]) {
		down.OnSubscribe(&seqSource[T]{env: env.Of(ctx), down: down, seq: seq})
	})
}

type seqSource[T any] struct {
	emission
	env  *env.Env
	down Subscriber[T]
	seq  iter.Seq[T]
	next func() (T, bool)
	stop func()
}

func (s *seqSource[T]) Request(n int64) {
	for owed := s.begin(n); owed > 0; owed = s.subtract(owed) {
		s.env.Timers.HandOff() // An iterator may block.
		for range owed {
			if !s.emit() {
				return
			}
		}
	}
}

// Cancel borrows the loop, as stop must not run at the same time as next.
func (s *seqSource[T]) Cancel() {
	s.cancelled.Store(true)
	s.Request(1)
}

func (s *seqSource[T]) emit() bool {
	if s.cancelled.Load() {
		if s.stop != nil {
			_ = try(s.stop) // Nobody is left to tell.
		}
		return false
	}
	v, more, err := s.pull()
	if more {
		s.down.OnNext(v)
	} else if !s.cancelled.Load() {
		stream.Finish(s.down, err)
	}
	return more
}

func (s *seqSource[T]) pull() (v T, more bool, err error) {
	defer Recover(&err)
	if s.next == nil {
		s.next, s.stop = iter.Pull(s.seq)
	}
	v, more = s.next()
	return v, more, nil
}

// All returns an iterator that subscribes each time it is ranged over. An error
// comes once, last, with a zero value. Leaving the loop cancels the pipeline.
//
// Demand: a source that answers at once is asked for one value per turn of the
// loop. One that answers later is prefetched, up to 256 values.
//
// The loop cannot turn while a source is blocking its goroutine. If such a source
// is read ahead, as SampleTimeout reads [FromSeq], put SubscribeOn after it.
//
// Reactor: Flux.toIterable.
func (f Flux[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		p := &puller[T]{ctx: ctx}
		f.Subscribe(ctx, p)
		defer p.close()
		for {
			v, ok, err := p.next()
			if !ok {
				if err != nil {
					yield(v, err)
				}
				return
			}
			if !yield(v, nil) {
				return
			}
		}
	}
}

// puller lets one goroutine take values at its own pace.
type puller[T any] struct {
	ctx context.Context //nolint:containedctx // It lives as long as one loop.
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
		Discard(p.ctx, v)
		return
	}
	p.requested--
	p.queue.Push(v)
	p.wakeAndUnlock()
}

func (p *puller[T]) OnError(err error) {
	p.mu.Lock()
	p.ended, p.err = true, err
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
			p.mu.Unlock()
			return v, false, p.err
		default:
			signalled := make(chan struct{})
			p.signalled = signalled
			p.mu.Unlock()
			if stuck := awaitSignal(p.ctx, signalled); stuck != nil {
				return v, false, stuck
			}
		}
	}
}

func (p *puller[T]) close() {
	p.up.Cancel()
	p.mu.Lock()
	p.closed = true
	unread := p.queue.Take()
	p.mu.Unlock()
	for unread.Len() > 0 {
		Discard(p.ctx, unread.Pop())
	}
}
