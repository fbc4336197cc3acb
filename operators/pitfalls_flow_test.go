package operators_test

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

type intOp = flux.Operator[int, int]

func failOnZero(v int) (int, error) {
	if v == 0 {
		return 0, errPitfall
	}
	return v, nil
}

// skipping plays 0 and 1 through op and OnErrorContinue.
func skipping(t *testing.T, op intOp) (timeline string, skipped []any) {
	t.Helper()
	r, discarded := playOut(t, flux.Just(0, 1).Transform(op, ops.OnErrorContinue[int](func(err error, v any) {
		require.ErrorIs(t, err, errPitfall)
		skipped = append(skipped, v)
	})))
	for _, v := range discarded {
		assert.NotContains(t, skipped, v, "a skipped value was discarded too")
	}
	return r.Timeline(), skipped
}

func innerPlayers() map[string]func(func(int) flux.Flux[int]) intOp {
	return map[string]func(func(int) flux.Flux[int]) intOp{
		"FlatMap":           func(fn func(int) flux.Flux[int]) intOp { return ops.FlatMap(fn) },
		"FlatMapSequential": func(fn func(int) flux.Flux[int]) intOp { return ops.FlatMapSequential(fn) },
		"ConcatMap":         ops.ConcatMap[int, int],
		"SwitchMap":         ops.SwitchMap[int, int],
	}
}

func TestPitfallSkipOnErrorReachesUpstream(t *testing.T) {
	never := ops.RetryWhen[int](ops.MaxRetries(3).Filter(func(error) bool { return false }))
	for name, play := range innerPlayers() {
		timeline, skipped := skipping(t, play(func(v int) flux.Flux[int] {
			return flux.Just(v).Transform(ops.TryMap(failOnZero), never, ops.OnErrorReturn(100))
		}))
		assert.Equal(t, "100@0 1@0 |@0", timeline, name)
		assert.Empty(t, skipped, name)

		timeline, skipped = skipping(t, play(func(v int) flux.Flux[int] {
			return ops.TryMap(func(w int) (int, error) { return failOnZero(w - 50) })(flux.Just(v+50, v+60))
		}))
		assert.Equal(t, "1@0 11@0 |@0", timeline, "a failed inner Flux is one skipped value: "+name)
		assert.Equal(t, []any{0}, skipped, name)
	}
}

func TestOnErrorContinueCoversItsOwnChain(t *testing.T) {
	failing := ops.TryMap(failOnZero)
	mustNotBeZero := func(v int) int {
		if v == 0 {
			panic(errPitfall)
		}
		return v
	}
	then := func(steps ...intOp) intOp {
		return func(f flux.Flux[int]) flux.Flux[int] { return f.Transform(steps...) }
	}
	for name, op := range map[string]intOp{
		"TryMap":        failing,
		"across a hop":  then(failing, ops.PublishOn[int](scheduler.NewParallel())),
		"Map":           ops.Map(mustNotBeZero),
		"Filter":        ops.Filter(func(v int) bool { return mustNotBeZero(v) > 0 }),
		"Reduce":        ops.Reduce(0, func(sum, v int) int { return sum + mustNotBeZero(v) }),
		"GroupBy":       perGroup(mustNotBeZero, untouched[int]),
		"MapConcurrent": ops.MapConcurrent(1, func(_ context.Context, v int) (int, error) { return failOnZero(v) }),
		"rails": func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Pipe4(f, ops.Parallel[int](2), ops.RunOn[int](scheduler.NewParallel()), ops.Rails(failing), ops.Sequential)
		},
	} {
		timeline, skipped := skipping(t, op)
		assert.Equal(t, "1@0 |@0", timeline, name)
		assert.Equal(t, []any{0}, skipped, name)
	}
	for want, barrier := range map[string]intOp{
		"#@0": ops.OnErrorStop[int](), "|@0": ops.OnErrorComplete[int](), "7@0 |@0": ops.OnErrorReturn(7), "#@5": ops.RetryWhen[int](ops.FixedDelay(1, 5*milli)),
	} {
		timeline, skipped := skipping(t, then(failing, barrier))
		assert.Equal(t, want, timeline)
		assert.Empty(t, skipped, want)
	}
}

func TestPitfallPanicOnAWorker(t *testing.T) {
	pool := scheduler.NewBounded(1)
	explode := func(v int) int {
		if v == 2 {
			panic("two")
		}
		return v
	}
	source := flux.Just(1, 2, 3)
	for name, f := range map[string]flux.Flux[int]{
		"PublishOn":     source.Transform(ops.PublishOn[int](pool), ops.Map(explode)),
		"SubscribeOn":   source.Transform(ops.Map(explode), ops.SubscribeOn[int](pool)),
		"RunOn":         flux.Pipe4(source, ops.Parallel[int](1), ops.RunOn[int](pool), ops.Rails(ops.Map(explode)), ops.Sequential),
		"MapConcurrent": ops.MapConcurrent(1, func(_ context.Context, v int) (int, error) { return explode(v), nil })(source),
		"a timer":       source.Transform(ops.DelayElements[int](milli), ops.Map(explode)),
	} {
		synctest.Test(t, func(t *testing.T) {
			got, err := f.Collect(t.Context())
			assert.Equal(t, []int{1}, got, name)
			var panicked *flux.PanicError
			require.ErrorAs(t, err, &panicked, name)
			assert.Equal(t, "two", panicked.Value)
			assert.Contains(t, string(panicked.Stack), "TestPitfallPanicOnAWorker")

			got, err = ops.PublishOn[int](pool)(source).Collect(t.Context())
			require.NoError(t, err)
			assert.Equal(t, []int{1, 2, 3}, got)
		})
	}
}

func TestPitfallNestedHopsStarveThePool(t *testing.T) {
	pool := scheduler.NewBounded(1, scheduler.QueueCap(0))
	uncapped := scheduler.NewBounded(1) // Unlike a stage's own task, a call is subject to a cap.
	subscribeOn, publishOn := ops.SubscribeOn[int](pool), ops.PublishOn[int](pool, ops.Prefetch(1))
	for name, steps := range map[string][]intOp{
		"SubscribeOn": {subscribeOn, subscribeOn},
		"PublishOn":   {publishOn, publishOn},
		"both":        {subscribeOn, publishOn, subscribeOn},
		"a call": {ops.SubscribeOn[int](uncapped), ops.ConcatMap(func(v int) flux.Flux[int] {
			return flux.FromFuncOn(uncapped, func(context.Context) (int, error) { return v, nil })
		})},
	} {
		synctest.Test(t, func(t *testing.T) {
			waiting := contract.Record(t.Context(), flux.Never[int]().Transform(steps...), 1)
			defer waiting.Cancel()
			got, err := flux.Range(1, 3).Transform(steps...).Collect(t.Context())
			require.NoError(t, err, name)
			assert.Equal(t, []int{1, 2, 3}, got, name)
		})
	}
}

func TestEndlessFluxSharesItsWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hop := ops.PublishOn[int](scheduler.NewBounded(1))
		endless := contract.Record(t.Context(), flux.Range(0, math.MaxInt).Transform(hop, ops.Skip[int](math.MaxInt)), 0)
		defer endless.Cancel()
		got, err := hop(flux.Just(1)).Collect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int{1}, got)
	})
}

// refusingScheduler runs tasks in place until it is told to refuse them.
type refusingScheduler struct{ refusing atomic.Bool }

func (s *refusingScheduler) Schedule(ctx context.Context, task func(context.Context)) error {
	if s.refusing.Load() {
		return scheduler.ErrRejected
	}
	task(ctx)
	return nil
}

func TestPitfallRejectionStopsTheStreamQuietly(t *testing.T) {
	for name, on := range map[string]func(scheduler.Scheduler) intOp{
		"PublishOn":   func(s scheduler.Scheduler) intOp { return ops.PublishOn[int](s) },
		"SubscribeOn": ops.SubscribeOn[int],
		"RunOn": func(s scheduler.Scheduler) intOp {
			return func(f flux.Flux[int]) flux.Flux[int] {
				return flux.Pipe3(f, ops.Parallel[int](2), ops.RunOn[int](s), ops.Sequential)
			}
		},
		"FromFuncOn": func(s scheduler.Scheduler) intOp {
			return ops.ConcatMap(func(v int) flux.Flux[int] {
				return flux.FromFuncOn(s, func(context.Context) (int, error) { return v, nil })
			})
		},
	} {
		s, cancelled := &refusingScheduler{}, false
		var in *flux.Emitter[int]
		source := flux.Create(func(_ context.Context, out *flux.Emitter[int]) { in = out })
		ctx, discarded := contract.Discards[int](t.Context())
		r := contract.Record(ctx, source.Transform(ops.DoOnCancel[int](func() { cancelled = true }), on(s)), 2)
		in.Next(1)
		in.Next(2)
		s.refusing.Store(true)
		in.Next(3)
		r.Request(1)
		assert.Equal(t, []int{1, 2}, r.Values(), name)
		require.ErrorIs(t, r.Err(), scheduler.ErrRejected, name)
		assert.True(t, cancelled, name)
		if name != "FromFuncOn" { // There, ConcatMap's function has used the value.
			assert.Equal(t, []int{3}, discarded(), name)
		}
	}
}

func TestPitfallSynchronousResubscription(t *testing.T) {
	t.Parallel()
	const million, many = 1_000_000, 5000
	for name, tc := range map[string]struct {
		rounds int
		build  func(n int, round func(flux.Flux[int]) flux.Flux[int]) flux.Flux[int]
	}{
		"Repeat": {million, func(n int, round func(flux.Flux[int]) flux.Flux[int]) flux.Flux[int] {
			return ops.Repeat[int](n - 1)(round(flux.Just(1)))
		}},
		"Retry": {million, func(n int, round func(flux.Flux[int]) flux.Flux[int]) flux.Flux[int] {
			return round(flux.Error[int](errPitfall)).Transform(ops.Retry[int](n-1), ops.OnErrorComplete[int]())
		}},
		"Concat": {million, func(n int, round func(flux.Flux[int]) flux.Flux[int]) flux.Flux[int] {
			return flux.Concat(slices.Repeat([]flux.Flux[int]{round(flux.Empty[int]())}, n)...)
		}},
		"RetryWhen": {many, func(n int, round func(flux.Flux[int]) flux.Flux[int]) flux.Flux[int] {
			return round(flux.Error[int](errPitfall)).Transform(ops.RetryWhen[int](ops.Backoff(n-1, 0)), ops.OnErrorComplete[int]())
		}},
		"Share": {many, func(n int, round func(flux.Flux[int]) flux.Flux[int]) flux.Flux[int] {
			return round(flux.Just(1)).Transform(ops.Share[int](), ops.Repeat[int](n-1))
		}},
		"ConcatMap": {many, func(n int, round func(flux.Flux[int]) flux.Flux[int]) flux.Flux[int] {
			return ops.ConcatMap(func(int) flux.Flux[int] { return round(flux.Empty[int]()) })(flux.Range(0, n))
		}},
		"FlatMap": {many, func(n int, round func(flux.Flux[int]) flux.Flux[int]) flux.Flux[int] {
			return ops.FlatMap(func(int) flux.Flux[int] { return round(flux.Empty[int]()) }, ops.Concurrency(1))(flux.Range(0, n))
		}},
		"a backlog that reopens its group": {many, func(n int, round func(flux.Flux[int]) flux.Flux[int]) flux.Flux[int] {
			each := func(g flux.Flux[int]) flux.Flux[int] { return round(ops.Take[int](1)(g)) }
			backlog := ops.GroupBy(func(int) int { return 0 })(openRange(n))
			return flux.Pipe3(backlog, ops.PublishOn[intGroup](scheduler.Immediate()),
				ops.ConcatMap(func(g intGroup) flux.Flux[int] { return each(g.Flux()) }), ops.Take[int](n))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rounds := 0
			f := tc.build(tc.rounds, ops.DoOnSubscribe[int](func() {
				if rounds++; rounds%1000 == 0 && runtime.Callers(150, make([]uintptr, 1)) > 0 {
					t.Fatalf("the stack is more than 150 frames deep in round %d", rounds)
				}
			}))
			require.NoError(t, f.ForEach(t.Context(), func(int) error { return nil }))
			assert.Equal(t, tc.rounds, rounds)
		})
	}
}
