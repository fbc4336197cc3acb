package operators

import (
	"context"
	"sync"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Share makes all the current subscribers share one subscription to the source. One
// that comes late misses the values that have already been emitted; see [Cache] for a way
// to keep them. The shared subscription has the context values of its first subscriber,
// such as the clock, but does not end with that context. A subscriber that leaves waits for
// the source's calls only if it is the last.
//
//	source: -a-b-c-|
//	result: -a-b-c-|
//
// Demand: prefetches 256 values. One leaves when every subscriber has requested
// it, so the slowest sets the pace.
//
// Termination: completion follows the prefetched values, and an error overtakes
// them. The source is cancelled when the last subscriber cancels. After any of
// these, the next subscriber starts it anew.
//
// Reactor: Flux.share.
func Share[T any]() flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] { return define((&share[T]{source: source}).attach) }
}

type share[T any] struct {
	source flux.Flux[T]

	mu      sync.Mutex
	current *fanOut[T]
}

func (s *share[T]) attach(ctx context.Context, down flux.Subscriber[T]) {
	e := env.Of(ctx)
	s.mu.Lock()
	var member *stream.Member[T]
	if d := s.current; d != nil {
		d.Lock()
		if d.Members() > 0 && !d.Stopped() {
			member = d.Join(e)
		}
		d.Unlock()
	}
	first := member == nil
	if first {
		s.current = newFanOut(env.NewShared(ctx), s.source, true)
		member = s.current.Join(e)
	}
	d := s.current
	s.mu.Unlock()
	d.Env.Pipeline.Link(e.Pipeline)
	member.Attach(ctx, down)
	if first {
		member.Share(d.connect)
	}
}
