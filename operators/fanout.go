package operators

import (
	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// fanOut is a Hub that is fed by a source: the engine of Parallel and Share.
type fanOut[T any] struct {
	stream.Hub[T]
	source flux.Flux[T]
	up     stream.Arbiter
	refill stream.Refill
}

func newFanOut[T any](e *env.Env, source flux.Flux[T], shared bool) *fanOut[T] {
	d := &fanOut[T]{source: source}
	d.Init(d)
	d.Env, d.Shared, d.Up, d.OnLastLeaving = e, shared, &d.up, d.lastLeaving
	return d
}

func (d *fanOut[T]) lastLeaving(member *env.Env, cancelled bool) {
	d.Env.Run(func() {
		if d.Shared {
			d.Env.HandTo(member)
		}
		if cancelled {
			d.Cancel()
		}
	})
}

// connect subscribes to the source, once the first members are in place.
func (d *fanOut[T]) connect() {
	d.up.Request(stream.LargePrefetch)
	d.source.Attach(d.Env, d)
}

func (d *fanOut[T]) OnSubscribe(up flux.Subscription) { d.up.Switch(up) }

func (d *fanOut[T]) OnNext(v T) { d.Push(v) }

func (d *fanOut[T]) OnComplete() {
	d.up.Forget()
	d.Hub.OnComplete()
}

func (d *fanOut[T]) Claim() bool {
	if d.Shared {
		return d.Members() > 0 && d.ClaimAll()
	}
	return d.ClaimNext()
}

func (d *fanOut[T]) Deliver(v T) {
	d.Hub.Deliver(v)
	d.RequestAfterLoop(d.Up, d.refill.Use(stream.LargePrefetch))
}

// Stop ends the pipeline of a Share, which has no subscriber of its own to do so.
func (d *fanOut[T]) Stop() {
	if d.Shared {
		d.Env.Pipeline.Close()
	}
}

func (d *fanOut[T]) Finish(err error) {
	if d.Shared && err != nil {
		d.Env.Fail(err)
	}
	d.Hub.Finish(err)
	d.Stop()
}
