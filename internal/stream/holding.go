package stream

import (
	"context"

	"github.com/sluice/sluice/internal/env"
)

// A Transparent subscriber runs no function of the user's, and its source has to see
// it as it is.
type Transparent interface{ IsTransparent() }

// attachHolding subscribes a stage that is inside a flux.Using. The resource is held
// while the stage is subscribed and during each signal to it, since that is when it
// may be running a function that uses the resource.
func attachHolding[T any](ctx context.Context, e *env.Env, source Source[T], s Subscriber[T]) {
	if !e.Resource.Enter() {
		EndEmpty(s, env.ErrReleased)
		return
	}
	defer e.Resource.Leave()
	if _, transparent := s.(Transparent); !transparent {
		s = &holding[T]{s, e}
	}
	source.Attach(ctx, s)
}

type holding[T any] struct {
	Subscriber[T]
	env *env.Env
}

func (h *holding[T]) OnNext(v T) {
	if !h.env.Resource.Enter() {
		Discard(h.env, v)
		return
	}
	defer h.env.Resource.Leave()
	h.Subscriber.OnNext(v)
}

func (h *holding[T]) OnComplete() { h.OnError(nil) }

// OnError passes even a late ending on, so that the stage can let go of what it holds.
func (h *holding[T]) OnError(err error) {
	if h.env.Resource.Enter() {
		defer h.env.Resource.Leave()
	}
	Finish(h.Subscriber, err)
}
