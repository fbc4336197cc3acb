package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
)

// These recipes change when a Flux is subscribed, asked for values, or ended.

// flatMapDelayError is Flux.flatMapDelayError. Whether f or an inner Flux fails, the
// rest finish first. The errors are then joined.
func flatMapDelayError[T, R any](f flux.Flux[T], fn func(T) flux.Flux[R], opts ...operators.FlatMapOption) flux.Flux[R] {
	return flux.Defer(func(context.Context) flux.Flux[R] {
		var mu sync.Mutex
		var errs []error
		postpone := operators.OnErrorResume(func(err error) flux.Flux[R] {
			mu.Lock()
			defer mu.Unlock()
			errs = append(errs, err)
			return flux.Empty[R]()
		})
		merged := flux.Pipe3(f,
			operators.Map(fn),
			operators.OnErrorResume(func(err error) flux.Flux[flux.Flux[R]] { return flux.Just(flux.Error[R](err)) }),
			operators.FlatMap(postpone, opts...),
		)
		return flux.Concat(merged, flux.Defer(func(context.Context) flux.Flux[R] {
			if len(errs) > 0 {
				return flux.Error[R](errors.Join(errs...))
			}
			return flux.Empty[R]()
		}))
	})
}

// delaySubscription is delaySubscription(Publisher): it subscribes to f once other
// emits or completes.
func delaySubscription[T, U any](f flux.Flux[T], other flux.Flux[U]) flux.Flux[T] {
	return flux.Pipe2(other, operators.Take[U](1), operators.Then[U](f))
}

// onBackpressureError is Flux.onBackpressureError: it reads f without limit, and fails
// with flux.ErrOverflow at the first value that was not requested.
func onBackpressureError[T any](f flux.Flux[T]) flux.Flux[T] {
	return flux.Defer(func(context.Context) flux.Flux[T] {
		var demand atomic.Int64
		return f.Transform(
			operators.TryMap(func(v T) (T, error) {
				if demand.Add(-1) < 0 {
					return v, fmt.Errorf("%w: a value came without demand", flux.ErrOverflow)
				}
				return v, nil
			}),
			operators.OnBackpressureBuffer[T](math.MaxInt),
			operators.DoOnRequest[T](func(n int64) { demand.Add(min(n, math.MaxInt64/4-demand.Load())) }),
		)
	})
}

// createOnRequest is Flux.create with FluxSink.onRequest, for a producer that is told how
// much to send. start returns the function to tell; its context ends with the subscription.
// If the producer can be a loop, flux.Generate is simpler.
func createOnRequest[T any](start func(ctx context.Context, out *sink.Sink[T]) (onRequest func(n int64))) flux.Flux[T] {
	return flux.Defer(func(ctx context.Context) flux.Flux[T] {
		ctx, cancel := context.WithCancel(ctx)
		out := sink.NewUnicast[T](math.MaxInt)
		return out.Flux().Transform(
			operators.DoOnRequest[T](start(ctx, out)),
			operators.DoFinally[T](func(operators.Ending) { cancel() }),
		)
	})
}
