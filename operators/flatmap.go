package operators

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// FlatMap calls fn with each value, and subscribes to the Flux that it returns. These
// inner Fluxes run side by side, and their values are emitted in the order they come.
//
//	source: -a-b-----|
//	fn(a):   -1---2|
//	fn(b):     -3---4|
//	result: --1-3-2-4|
//
// Demand: up to 256 inner Fluxes run at once, or any number if T is a [Grouped];
// see [Concurrency]. The next is started when one has completed, its values have been
// emitted and its calls have returned. 32 values are prefetched from each; see [Prefetch].
//
// Termination: completes when the source and every inner Flux have. An error from
// any of them is passed on at once, and cancels the rest.
//
// Reactor: Flux.flatMap.
func FlatMap[T, R any](fn func(T) flux.Flux[R], opts ...FlatMapOption) flux.Operator[T, R] {
	check.NotNil("operators.FlatMap", "fn", fn != nil)
	return mergeMap(fn, false, opts)
}

// FlatMapSequential runs the inner Fluxes at once, as [FlatMap] does, but emits
// all the values of one before those of the next.
//
//	source: -a-b-----|
//	fn(a):   -1---2|
//	fn(b):     -3---4|
//	result: --1---234|
//
// Demand: as FlatMap, but an inner Flux counts as running until the earlier ones have
// finished too.
//
// Termination: as FlatMap.
//
// Reactor: Flux.flatMapSequential.
func FlatMapSequential[T, R any](fn func(T) flux.Flux[R], opts ...FlatMapOption) flux.Operator[T, R] {
	check.NotNil("operators.FlatMapSequential", "fn", fn != nil)
	return mergeMap(fn, true, opts)
}

func mergeMap[T, R any](fn func(T) flux.Flux[R], ordered bool, opts []FlatMapOption) flux.Operator[T, R] {
	cfg := &stream.MergeConfig{Concurrency: stream.LargePrefetch, Prefetch: stream.SmallPrefetch, Ordered: ordered}
	if _, grouped := any((*T)(nil)).(interface{ isGroup() }); grouped {
		cfg.Concurrency = flux.Unbounded // A group left waiting would stall its GroupBy.
	}
	for _, opt := range opts {
		opt.applyToMerge(cfg)
	}
	return func(source flux.Flux[T]) flux.Flux[R] {
		return define(func(ctx context.Context, down flux.Subscriber[R]) {
			f := &flatMap[T, R]{fn: fn}
			f.Init(ctx, cfg, down)
			source.Attach(f.Env, f)
		})
	}
}

type flatMap[T, R any] struct {
	stream.Merge[R]
	fn func(T) flux.Flux[R]
}

func (f *flatMap[T, R]) OnNext(v T) {
	if !f.Accepting() {
		stream.Discard(f.Env, v)
		return
	}
	switch inner, err := apply(f.fn, v); {
	case err == nil:
		if !f.ReadList(stream.Flux[R](inner), panicError) {
			f.Add(innerFlux(f.Env, v, inner))
		}
	case stream.Skip(f.Env, err, v):
		f.Up.Request(1)
	default:
		f.Fail(err)
	}
}

// MergeWith emits the values of the source and of other as they come.
//
//	source: -a---b-|
//	other:  ---c-----d-|
//	result: -a-c-b---d-|
//
// Demand: prefetches 32 values from each.
//
// Termination: completes when both have, and fails with either.
//
// Reactor: Flux.mergeWith.
func MergeWith[T any](other flux.Flux[T]) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] { return flux.Merge(source, other) }
}

// A MapConcurrentOption configures [MapConcurrent]. The only one is [Unordered].
type MapConcurrentOption interface{ unordered() }

// Unordered makes [MapConcurrent] emit each result as soon as it is ready.
func Unordered() MapConcurrentOption { return anyOrder{} }

type anyOrder struct{}

func (anyOrder) unordered() {}

// MapConcurrent is [TryMap] for a function that blocks. It makes up to n calls at
// once, on goroutines of its own, and emits the results in the order of the source
// unless it is [Unordered]. Here a takes 4 ticks and the others 1:
//
//	source: -ab------c-|
//	result: -----(AB)-C|
//
// Demand: prefetches n values. A call counts as one of the n until its result has
// been emitted.
//
// Termination: completes after the last result. The first error is passed on at
// once. That, or a cancel, ends the context of the calls that are running.
//
// Reactor: Flux.flatMapSequential, or flatMap, of Mono.fromCallable on
// Schedulers.boundedElastic.
func MapConcurrent[T, R any](
	n int, fn func(context.Context, T) (R, error), opts ...MapConcurrentOption,
) flux.Operator[T, R] {
	check.Positive("operators.MapConcurrent", "n", n)
	check.NotNil("operators.MapConcurrent", "fn", fn != nil)
	return stateful(func(pipeline context.Context) flux.Operator[T, R] {
		runtime, name := env.RuntimeOf(pipeline), env.FuncOf(fn)
		return mergeMap(func(v T) flux.Flux[R] {
			return holding(pipeline, v, func(claim func() bool) flux.Flux[R] {
				return flux.Go(func(ctx context.Context) (result R, err error) {
					if !claim() {
						return result, context.Canceled
					}
					runtime.Calling(name)
					if panicked := try(func() { result, err = fn(ctx, v) }); panicked != nil {
						err = panicked
					}
					if skipped := env.Of(pipeline).Skip != nil && ctx.Err() == nil; err != nil && !skipped {
						flux.Discard(pipeline, v)
					}
					return result, err
				})
			})
		}, len(opts) == 0, []FlatMapOption{Concurrency(n)})
	})
}

// holding builds an inner Flux that will use v later, and must claim it first. If
// the Flux ends before that, v is discarded and the claim fails.
func holding[T, R any](ctx context.Context, v T, build func(claim func() bool) flux.Flux[R]) flux.Flux[R] {
	h := &heldValue[T]{ctx: ctx, value: v}
	inner := build(h.claim)
	return define(func(ctx context.Context, down flux.Subscriber[R]) {
		inner.Attach(ctx, stream.WithCleanup(h.discardUnclaimed, down))
	})
}

type heldValue[T any] struct {
	ctx   context.Context //nolint:containedctx // It lives as long as one subscription.
	value T
	gone  atomic.Bool
}

func (h *heldValue[T]) claim() bool { return !h.gone.Load() && !h.gone.Swap(true) }

func (h *heldValue[T]) discardUnclaimed() {
	if h.claim() {
		flux.Discard(h.ctx, h.value)
	}
}
