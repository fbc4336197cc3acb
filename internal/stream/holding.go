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
		s = &holding[T]{down: s, env: e}
	}
	source.Attach(ctx, s)
}

type holding[T any] struct {
	down  Subscriber[T]
	env   *env.Env
	up    Subscription
	ended bool
}

func (h *holding[T]) OnSubscribe(up Subscription) {
	h.up = up
	h.down.OnSubscribe(up)
}

func (h *holding[T]) OnNext(v T) {
	if h.env.Resource.Enter() {
		defer h.env.Resource.Leave()
		h.down.OnNext(v)
		return
	}
	Discard(h.env, v)
	if !h.ended { // A group or a window may have kept the source going, and must not wait for it.
		h.up.Cancel()
		h.OnError(env.ErrReleased)
	}
}

func (h *holding[T]) OnComplete() { h.OnError(nil) }

// OnError passes even a late ending on, so that the stage can let go of what it holds.
func (h *holding[T]) OnError(err error) {
	if h.ended {
		return
	}
	if h.ended = true; h.env.Resource.Enter() {
		defer h.env.Resource.Leave()
	}
	Finish(h.down, err)
}
