package handler

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
)

// An inlet is a run that is fed through a sink.
type inlet struct {
	run          *run
	sink         *sink.Sink[*event]
	subscription flux.Subscription
	values       context.Context //nolint:containedctx // Those of New, such as the clock.
}

func openInlet(ctx context.Context, c *core) *inlet {
	in := &inlet{sink: sink.NewMulticast[*event](c.props.BufferSize), values: context.WithoutCancel(ctx)}
	flux.Defer(func(ctx context.Context) flux.Flux[*event] {
		in.run = c.newRun(ctx)
		return in.run.start(in.sink.Flux())
	}).Subscribe(in.values, (*outflow)(in))
	return in
}

func (in *inlet) emit(ctx context.Context, e *event) error {
	err := in.sink.TryEmit(e)
	if err != nil {
		err = in.sink.Emit(in.onClock(ctx), e)
	}
	return in.emitted(e, err)
}

func (in *inlet) tryEmit(e *event) error { return in.emitted(e, in.sink.TryEmit(e)) }

func (in *inlet) emitted(e *event, err error) error {
	switch {
	case err == nil:
	case errors.Is(err, sink.ErrFull):
		return in.run.refuse(e, ErrFull)
	case errors.Is(err, sink.ErrClosed):
		return in.run.refuse(e, ErrClosed)
	default:
		return in.run.refuse(e, err)
	}
	if !e.has(listed) { // It is still in the buffer.
		in.run.mu.Lock()
		in.run.enter(e)
	}
	in.run.logEmitted(e)
	e.progress.Or(letGoOf)
	return nil
}

func (in *inlet) shutDown(ctx context.Context) error {
	in.beginShutdown()
	err := scheduler.Await(in.onClock(ctx), in.run.ledger.closed)
	if err == nil {
		return nil
	}
	in.run.end(err)
	in.subscription.Cancel()
	return cmp.Or(ctx.Err(), err)
}

// beginShutdown is the part of Shutdown that does not wait.
func (in *inlet) beginShutdown() {
	in.sink.Complete()
	in.run.liftLimits()
}

// onClock gives ctx the handler's clock if it has none, so that a wait with a
// plain context drives virtual time, and does not hang beside it.
func (in *inlet) onClock(ctx context.Context) context.Context {
	return withFallback{ctx, in.values}
}

//nolint:containedctx // It is a context.
type withFallback struct {
	context.Context
	fallback context.Context
}

func (c withFallback) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.fallback.Value(key)
}

// outflow keeps the pipeline running. Outcomes have been reported on the way.
type outflow inlet

func (o *outflow) OnSubscribe(s flux.Subscription) {
	o.subscription = s
	s.Request(flux.Unbounded)
}

func (o *outflow) OnNext(*event) {}

func (o *outflow) OnError(error) { o.sink.Complete() }

func (o *outflow) OnComplete() {}
