package operators

import (
	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// fanOut is a Hub that is fed by a source: the engine of Parallel and Share.
type fanOut[T any] struct {
	stream.Hub[T]
	env    *env.Env
	source flux.Flux[T]
	up     stream.Arbiter
	refill stream.Refill
	toAll  bool
}

func newFanOut[T any](e *env.Env, source flux.Flux[T], toAll bool) *fanOut[T] {
	d := &fanOut[T]{env: e, source: source, toAll: toAll}
	d.Init(d)
	d.Up, d.OnLastCancel = &d.up, d.Cancel
	return d
}

// connect subscribes to the source, once the first members are in place.
func (d *fanOut[T]) connect() {
	d.up.Request(stream.LargePrefetch)
	d.source.Attach(d.env, d)
}

func (d *fanOut[T]) OnSubscribe(up flux.Subscription) { d.up.Switch(up) }

func (d *fanOut[T]) OnNext(v T) { d.Push(v) }

func (d *fanOut[T]) OnComplete() {
	d.up.Forget()
	d.Hub.OnComplete()
}

func (d *fanOut[T]) Claim() bool {
	if d.toAll {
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
	if d.toAll {
		d.env.Pipeline.Close()
	}
}

func (d *fanOut[T]) Finish(err error) {
	d.Hub.Finish(err)
	d.Stop()
}

func (d *fanOut[T]) Drop(v T) { stream.Discard(d.env, v) }
