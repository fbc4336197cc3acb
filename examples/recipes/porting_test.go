package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

// These are the recipes of docs/porting.md, under Reactor's names.

func justOrEmpty[T any](v *T) flux.Flux[T] {
	if v == nil {
		return flux.Empty[T]()
	}
	return flux.Just(*v)
}

func then[T any](f flux.Flux[T]) flux.Flux[struct{}] {
	return flux.Pipe(f, operators.Then[T](flux.Empty[struct{}]()))
}

func thenReturn[T, R any](f flux.Flux[T], v R) flux.Flux[R] {
	return flux.Pipe(f, operators.Then[T](flux.Just(v)))
}

func fromRunnable(run func(context.Context) error) flux.Flux[struct{}] {
	return then(flux.Go(func(ctx context.Context) (struct{}, error) { return struct{}{}, run(ctx) }))
}

func when[A, B any](a flux.Flux[A], b flux.Flux[B]) flux.Flux[struct{}] {
	return flux.Merge(then(a), then(b))
}

func zipWhen[A, B, R any](f flux.Flux[A], next func(A) flux.Flux[B], combine func(A, B) R) flux.Flux[R] {
	return flux.Pipe(f, operators.ConcatMap(func(a A) flux.Flux[R] { return flux.Zip(flux.Just(a), next(a), combine) }))
}

func doOnSuccess[T any](f flux.Flux[T], fn func(*T)) flux.Flux[T] {
	empty := flux.Empty[T]().Transform(operators.DoOnComplete[T](func() { fn(nil) }))
	return f.Transform(operators.DoOnNext(func(v T) { fn(&v) }), operators.SwitchIfEmpty(empty))
}

func flatMapIterable[T, R any](f flux.Flux[T], fn func(T) []R) flux.Flux[R] {
	return flux.Pipe(f, operators.ConcatMap(func(v T) flux.Flux[R] { return flux.FromSlice(fn(v)) }))
}

func ofType[R, T any](f flux.Flux[T]) flux.Flux[R] {
	return flux.Pipe(f, operators.Handle(func(v T, out *operators.SynchronousSink[R]) {
		if r, ok := any(v).(R); ok {
			out.Next(r)
		}
	}))
}

func collectMap[T any, K comparable](f flux.Flux[T], key func(T) K) flux.Flux[map[K]T] {
	return flux.Defer(func(context.Context) flux.Flux[map[K]T] { // Each subscription needs its own map.
		return flux.Pipe(f, operators.Reduce(map[K]T{}, func(m map[K]T, v T) map[K]T { m[key(v)] = v; return m }))
	})
}

func sort[T any](f flux.Flux[T], compare func(a, b T) int) flux.Flux[T] {
	all := flux.Pipe(f, operators.CollectList[T]())
	return flatMapIterable(all, func(values []T) []T { slices.SortStableFunc(values, compare); return values })
}

func hasElements[T any](f flux.Flux[T]) flux.Flux[bool] {
	return flux.Pipe3(f, operators.Take[T](1), operators.Map(func(T) bool { return true }), operators.DefaultIfEmpty(false))
}

func index[T, R any](f flux.Flux[T], combine func(int, T) R) flux.Flux[R] {
	return flux.Defer(func(context.Context) flux.Flux[R] {
		i := -1
		return flux.Pipe(f, operators.Map(func(v T) R { i++; return combine(i, v) }))
	})
}

func doAfterTerminate[T any](f flux.Flux[T], fn func()) flux.Flux[T] {
	return f.Transform(operators.DoFinally[T](func(ending operators.Ending) {
		if ending != operators.Cancelled {
			fn()
		}
	}))
}

func flatMapDelayError[T, R any](f flux.Flux[T], fn func(T) flux.Flux[R]) flux.Flux[R] {
	inners := flux.Pipe2(f, operators.Map(fn), operators.CollectList[flux.Flux[R]]())
	return flux.Pipe(inners, operators.ConcatMap(func(all []flux.Flux[R]) flux.Flux[R] { return flux.MergeDelayError(all...) }))
}

// printed is what f gives, in virtual time. It checks that a second subscription gives the same.
func printed[T any](t *testing.T, f flux.Flux[T]) (text string) {
	t.Helper()
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		text = fmt.Sprint(f.Collect(ctx))
		assert.Equal(t, text, fmt.Sprint(f.Collect(ctx)))
	})
	return text
}

func TestPortingRecipes(t *testing.T) {
	numbers, none, failing := flux.Just(3, 1, 2), flux.Empty[int](), flux.Error[int](errDown)
	add := func(a, b int) int { return a + b }
	assert.Equal(t, "[7] <nil>", printed(t, flux.Concat(justOrEmpty[int](nil), justOrEmpty(new(7)))))
	assert.Equal(t, "[done] <nil>", printed(t, thenReturn(numbers, "done")))
	assert.Equal(t, "[] down", printed(t, thenReturn(failing, "done")))
	assert.Equal(t, "[] <nil>", printed(t, fromRunnable(func(context.Context) error { return nil })))
	assert.Equal(t, "[] down", printed(t, fromRunnable(func(context.Context) error { return errDown })))
	assert.Equal(t, "[] <nil>", printed(t, when(none, flux.Just("a"))))
	assert.Equal(t, "[] down", printed(t, when(flux.Never[string](), failing)))
	assert.Equal(t, "[22] <nil>", printed(t, zipWhen(flux.Just(2), func(v int) flux.Flux[int] { return flux.Just(10 * v) }, add)))
	assert.Equal(t, "[3 3 1 1 2 2] <nil>", printed(t, flatMapIterable(numbers, func(v int) []int { return []int{v, v} })))
	assert.Equal(t, "[a b] <nil>", printed(t, ofType[string](flux.Just[any]("a", 1, "b"))))
	assert.Equal(t, "[map[0:2 1:1]] <nil>", printed(t, collectMap(numbers, func(v int) int { return v % 2 })))
	assert.Equal(t, "[1 2 3] <nil>", printed(t, sort(numbers, cmp.Compare)))
	assert.Equal(t, "[true false] <nil>", printed(t, flux.Concat(hasElements(numbers), hasElements(none))))
	assert.Equal(t, "[3 2 4] <nil>", printed(t, index(numbers, add)))

	slowly := func(v int) flux.Flux[int] {
		if v == 1 {
			return flux.Error[int](errors.New("one"))
		}
		return flux.Just(v).Transform(operators.DelayElements[int](time.Duration(v) * time.Second))
	}
	assert.Equal(t, "[2 3] one", printed(t, flatMapDelayError(numbers, slowly)))
	assert.Equal(t, "[2] <nil>", printed(t, flatMapDelayError(flux.Just(2), slowly)))
}

func TestHooksInThePortingGuide(t *testing.T) {
	var calls []string
	note := func(name string) func() { return func() { calls = append(calls, name) } }
	success := func(v *int) {
		if v == nil {
			note("empty")()
		} else {
			note(strconv.Itoa(*v))()
		}
	}
	_, err := flux.Concat(
		doOnSuccess(flux.Just(7), success), doOnSuccess(flux.Empty[int](), success),
		doAfterTerminate(flux.Just(1, 2), note("cancelled")).Transform(operators.Take[int](1)),
		doAfterTerminate(flux.Just(1), note("completed")),
		flux.Just(1).Transform(operators.DoOnSubscribe[int](note("upper")), operators.DoOnSubscribe[int](note("lower"))),
	).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"7", "empty", "completed", "lower", "upper"}, calls)
}

func TestAChainOfMonos(t *testing.T) {
	errNoUser := errors.New("no such user")
	findUser := func(name string) flux.Flux[string] {
		return flux.Just("ada").Transform(operators.Filter(func(known string) bool { return known == name }))
	}
	countOrders := func(ctx context.Context, user string) (int, error) { return len(user), ctx.Err() }
	ordersOf := func(ctx context.Context, name string) (int, error) {
		orders, err := flux.Pipe3(findUser(name),
			operators.SwitchIfEmpty(flux.Error[string](errNoUser)),
			operators.ConcatMap(func(user string) flux.Flux[int] {
				return flux.Go(func(ctx context.Context) (int, error) { return countOrders(ctx, user) })
			}),
			operators.Timeout[int](2*time.Second),
		).BlockLast(ctx)
		return orders, err
	}
	orders, err := ordersOf(t.Context(), "ada")
	require.NoError(t, err)
	assert.Equal(t, 3, orders)
	_, err = ordersOf(t.Context(), "bob")
	assert.ErrorIs(t, err, errNoUser)
}
