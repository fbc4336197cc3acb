package main

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// doAfterTerminate is Flux.doAfterTerminate.
func doAfterTerminate[T any](f flux.Flux[T], fn func()) flux.Flux[T] {
	return f.Transform(operators.DoFinally[T](func(ending operators.Ending) {
		if ending != operators.Cancelled {
			fn()
		}
	}))
}

// doOnEach is Flux.doOnEach, with the subscription's context. fn gets each value, and
// then nil with the error, if there is one.
func doOnEach[T any](f flux.Flux[T], fn func(ctx context.Context, v *T, err error)) flux.Flux[T] {
	return flux.Defer(func(ctx context.Context) flux.Flux[T] {
		return f.Transform(
			operators.DoOnNext(func(v T) { fn(ctx, &v, nil) }),
			operators.DoOnError[T](func(err error) { fn(ctx, nil, err) }),
			operators.DoOnComplete[T](func() { fn(ctx, nil, nil) }),
		)
	})
}

// usingWhen is Flux.usingWhen: flux.Using whose release is told how use ended. The cause
// is nil for completion, and context.Canceled for a cancel. Values go on before release
// runs, so if they must be committed first, use flux.Transaction.
func usingWhen[R, T any](
	acquire func(context.Context) (R, error),
	use func(R) flux.Flux[T],
	release func(ctx context.Context, resource R, cause error) error,
) flux.Flux[T] {
	return flux.Defer(func(context.Context) flux.Flux[T] {
		cause := context.Canceled
		watched := func(resource R) flux.Flux[T] {
			return flux.Defer(func(context.Context) flux.Flux[T] { return use(resource) }).Transform(
				operators.DoOnComplete[T](func() { cause = nil }),
				operators.DoOnError[T](func(err error) { cause = err }),
			)
		}
		return flux.Using(acquire, watched, func(ctx context.Context, resource R) error { return release(ctx, resource, cause) })
	})
}
