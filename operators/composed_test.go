package operators_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestTheLastWindowMayBeSubscribedAfterTheCancel(t *testing.T) {
	for name, late := range map[string]rowOp{
		"SubscribeOn":       ops.SubscribeOn[int](scheduler.NewBounded(2)),
		"DelaySubscription": ops.DelaySubscription[int](150 * milli),
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualAndRealTime(t, func(t *testing.T, ctx context.Context, _ func(time.Duration)) {
				values, err := flux.Pipe3(flux.Interval(100*milli), ops.Window[int](2), ops.Take[flux.Flux[int]](2), ops.FlatMap(late)).Collect(ctx)
				assert.NoError(t, err)
				assert.Equal(t, []int{0, 1, 2, 3}, values)
			})
		})
	}
}

func TestAWindowThatNobodySubscribesToLetsTheSourceGo(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		ctx, discarded := contract.Discards[int](ctx)
		cancelled := false
		source := openRange(1).Transform(ops.DoOnCancel[int](func() { cancelled = true }))
		r := contract.Record(ctx, flux.Pipe3(source, ops.Window[int](2), ops.Take[flux.Flux[int]](1), ops.ConcatWith(flux.Never[flux.Flux[int]]())), 1)
		vt.Advance(30 * time.Second)
		assert.True(t, cancelled)
		assert.Equal(t, []int{0}, discarded())
		assert.ErrorContains(t, contract.Record(ctx, r.Values()[0], 1).Err(), "before this window was subscribed")
		r.Cancel()

		cancelled = false
		_, err := ops.Window[int](2)(source).BlockFirst(ctx)
		assert.NoError(t, err)
		assert.True(t, cancelled, "the end of the pipeline cuts the wait short")
		assert.Zero(t, vt.Pending())
	})
}

func TestADelayThatIsPastFiresAtOnce(t *testing.T) {
	assert.Equal(t, "0@0 |@0", timelineOf(t, flux.Delay(-time.Second)))
	assert.Equal(t, "0@0 1@10 |@10", timelineOf(t, flux.IntervalAfter(-time.Hour, 10*milli).Transform(ops.Take[int](2))))
	assert.Equal(t, "a@0 |@0", timelineOf(t, flux.Just("a").Transform(ops.DelaySubscription[string](-1), ops.DelayElements[string](-1))))
}

func TestRoundsThatEndAtOnceDoNotDeepenTheStack(t *testing.T) {
	const rounds = 16_000
	for name, f := range map[string]flux.Flux[int]{
		"Expand":     flux.Just(0).Transform(ops.Expand(func(page int) flux.Flux[int] { return flux.Just(page + 1) })),
		"RepeatWhen": flux.Just(0).Transform(ops.RepeatWhen[int](untouched[int])),
		"RateLimit":  flux.Range(0, rounds).Transform(ops.RateLimit[int](rounds, time.Hour)),
		"FilterWhen": flux.Range(0, 2*rounds).Transform(ops.FilterWhen(func(v int) flux.Flux[bool] { return flux.Just(v >= rounds) })),
	} {
		count := 0
		err := f.Transform(ops.Take[int](rounds)).ForEach(t.Context(), func(int) error {
			if count++; count%1000 == 1 && runtime.Callers(150, make([]uintptr, 1)) > 0 {
				return errors.New("the stack has grown")
			}
			return nil
		})
		assert.NoError(t, err, name)
		assert.Equal(t, rounds, count, name)
	}
}

func TestOnErrorContinueSkipsAValueWhoseInnerFluxFails(t *testing.T) {
	for name, c := range map[string]struct {
		op   rowOp
		want []int
	}{
		"DelayUntil": {ops.DelayUntil(failingForOne[int]), []int{0, 2}},
		"FilterWhen": {ops.FilterWhen(func(v int) flux.Flux[bool] { return flux.Concat(failingForOne[bool](v), flux.Just(true)) }), []int{0, 2}},
		"Expand":     {ops.Expand(failingForOne[int]), []int{0, 1, 2}},
	} {
		var skipped []any
		r, discarded := playOut(t, flux.Range(0, 3).Transform(c.op, ops.OnErrorContinue[int](func(_ error, v any) { skipped = append(skipped, v) })))
		assert.Equal(t, c.want, r.Values(), name)
		assert.True(t, r.Completed(), name)
		assert.Equal(t, []any{1}, skipped, name)
		assert.Empty(t, discarded, name)
	}
}

func failingForOne[T any](v int) flux.Flux[T] {
	if v == 1 {
		return flux.Error[T](errPitfall)
	}
	return flux.Empty[T]()
}

func TestErrorsAreJoined(t *testing.T) {
	errOther := errors.New("other")
	sources := []flux.Flux[int]{flux.Error[int](errPitfall), flux.Empty[int](), flux.Error[int](errOther)}
	for want, f := range map[string]flux.Flux[int]{
		"pitfall\nother":        flux.MergeDelayError(sources...),
		"other\npitfall":        flux.FirstWithValue(sources[2], sources[1], sources[0]),
		"pitfall\nother\nother": flux.ConcatDelayError(append(sources, sources[2])...),
	} {
		_, err := f.Collect(t.Context())
		assert.EqualError(t, err, want)
		assert.ErrorIs(t, err, errPitfall)
		assert.ErrorIs(t, err, errOther)
		assert.NotErrorIs(t, err, flux.ErrEmpty)
	}
	_, err := flux.FirstWithValue(sources[1], sources[1]).Collect(t.Context())
	assert.ErrorIs(t, err, flux.ErrEmpty)
}

func TestCombiningNoSources(t *testing.T) {
	assert.Equal(t, "|@0", timelineOf(t, flux.Concat(flux.FirstWithSignal[int](), flux.MergeDelayError[int](), flux.ConcatDelayError[int]())))
	assert.Equal(t, "|@0", timelineOf(t, flux.ZipSlice[int](nil)))
	_, err := flux.FirstWithValue[int]().Collect(t.Context())
	assert.ErrorIs(t, err, flux.ErrEmpty)
}

func TestRateLimitCountsValuesWhenTheyLeave(t *testing.T) {
	inVirtualAndRealTime(t, func(t *testing.T, ctx context.Context, wait func(time.Duration)) {
		r := contract.Record(ctx, scripted("a@1 b@2 c@3 d@4 e@5").Transform(ops.RateLimit[string](2, 100*milli)), 1)
		wait(time.Second)
		r.Request(flux.Unbounded)
		wait(time.Second)
		r.Cancel()
		assert.Equal(t, "a@1 b@1000 c@1000 d@1100 e@1100", r.Timeline(), "a pause saves up no burst")
	})
	assert.Equal(t, "a@0 b@100 #@100", timelineOf(t, scripted("a@0 b@1 #@2").Transform(ops.RateLimit[string](1, 100*milli))))
}

func TestBufferWeighted(t *testing.T) {
	batches := func(limit int, weights ...int) ([][]int, error) {
		return flux.Pipe(flux.Just(weights...), ops.BufferWeighted(limit, time.Hour, byItself)).Collect(t.Context())
	}
	got, err := batches(5, 0, 2, 3, 0, 9, 4, 1, 1)
	require.NoError(t, err)
	assert.Equal(t, [][]int{{0, 2, 3}, {0}, {9}, {4, 1}, {1}}, got)

	got, err = batches(math.MaxInt, math.MaxInt-1, math.MaxInt-1, 1)
	require.NoError(t, err)
	assert.Equal(t, [][]int{{math.MaxInt - 1}, {math.MaxInt - 1, 1}}, got)

	_, err = batches(5, 1, -1)
	assert.EqualError(t, err, "operators.BufferWeighted: a weight must not be negative, got -1")
}

func TestContextWriteAddsValuesAndEndsNothing(t *testing.T) {
	type key struct{}
	inVirtualAndRealTime(t, func(t *testing.T, ctx context.Context, _ func(time.Duration)) {
		ctx, cancel := context.WithCancelCause(ctx)
		call := flux.FromFunc(func(ctx context.Context) (int, error) {
			assert.Equal(t, "upper", ctx.Value(key{}))
			assert.NoError(t, scheduler.Sleep(ctx, time.Hour))
			cancel(errPitfall)
			assert.ErrorIs(t, context.Cause(ctx), errPitfall)
			return 0, nil
		})
		_, err := call.Transform(
			ops.ContextWrite[int](func(below context.Context) context.Context {
				assert.Equal(t, "lower", below.Value(key{}))
				ended, end := context.WithCancel(context.WithValue(context.Background(), key{}, "upper"))
				end()
				return ended
			}),
			ops.ContextWrite[int](func(below context.Context) context.Context { return context.WithValue(below, key{}, "lower") }),
		).Collect(ctx)
		assert.ErrorIs(t, err, errPitfall)
	})
}

func TestLogAtRaisesOnlyErrors(t *testing.T) {
	var out strings.Builder
	logged := ops.LogAt[int](slog.New(slog.NewTextHandler(&out, nil)), slog.LevelWarn, "f")
	_, _ = logged(flux.Error[int](errPitfall)).Collect(t.Context())
	assert.Contains(t, out.String(), "level=WARN msg=subscribe")
	assert.Contains(t, out.String(), "level=ERROR msg=failed")
}

func TestBadArgumentsOfComposedOperatorsPanic(t *testing.T) {
	empty := flux.Empty[int]()
	for want, build := range map[string]func(){
		"flux.IntervalAfter: period must be positive, got 0s":     func() { flux.IntervalAfter(0, 0) },
		"flux.Zip3: combine must not be nil":                      func() { flux.Zip3[int, int, int, int](empty, empty, empty, nil) },
		"operators.BufferUntil: last must not be nil":             func() { ops.BufferUntil[int](nil) },
		"operators.BufferWeighted: limit must be positive, got 0": func() { ops.BufferWeighted(0, 1, byItself) },
		"operators.BufferWeighted: wait must be positive, got 0s": func() { ops.BufferWeighted(1, 0, byItself) },
		"operators.BufferWeighted: weight must not be nil":        func() { ops.BufferWeighted[int](1, 1, nil) },
		"operators.Cache: ttl must not be negative, got -1ns":     func() { ops.Cache[int](-1) },
		"operators.ContextWrite: change must not be nil":          func() { ops.ContextWrite[int](nil) },
		"operators.DelayUntil: fn must not be nil":                func() { ops.DelayUntil[int, int](nil) },
		"operators.Expand: next must not be nil":                  func() { ops.Expand[int](nil) },
		"operators.FilterWhen: keep must not be nil":              func() { ops.FilterWhen[int](nil) },
		"operators.RateLimit: n must be positive, got 0":          func() { ops.RateLimit[int](0, 1) },
		"operators.RateLimit: period must be positive, got 0s":    func() { ops.RateLimit[int](1, 0) },
		"operators.RepeatWhen: pace must not be nil":              func() { ops.RepeatWhen[int, int](nil) },
		"operators.RepeatWhenEmpty: pace must not be nil":         func() { ops.RepeatWhenEmpty[int, int](nil) },
		"operators.WithLatestFrom: combine must not be nil":       func() { ops.WithLatestFrom[int, int, int](empty, nil) },
	} {
		assert.PanicsWithValue(t, want, build)
	}
}
