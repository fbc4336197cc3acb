package operators_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

// samplers each keep the latest value for 100 ms.
func samplers() map[string]textOp {
	return map[string]textOp{
		"SampleTimeout":     ops.SampleTimeout[string](100 * milli),
		"SampleTimeoutWhen": ops.SampleTimeoutWhen(func(string) flux.Flux[int] { return flux.Delay(100 * milli) }),
		"Sample":            ops.Sample[string](100 * milli),
	}
}

func joinedBatches(size int) textOp {
	return func(f flux.Flux[string]) flux.Flux[string] {
		return flux.Pipe2(f, ops.BufferTimeout[string](size, 100*milli), ops.Map(func(b []string) string { return strings.Join(b, "") }))
	}
}

// raceTheTimer emits "a", calls rival from another goroutine at the instant 100 ms
// later, and checks the outcome, many times over.
func raceTheTimer(t *testing.T, op textOp, rival func(*sink.Sink[string]), check func(r *contract.Recorder[string], discarded []string)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		for round := 0; round < 300 && !t.Failed(); round++ {
			ctx, discarded := contract.Discards[string](t.Context())
			in := sink.NewUnicast[string](2)
			r := contract.Record(ctx, op(in.Flux()), flux.Unbounded)
			require.NoError(t, in.TryEmit("a"))
			var other sync.WaitGroup
			other.Go(func() {
				time.Sleep(100 * milli)
				rival(in)
			})
			other.Wait()
			synctest.Wait()
			check(r, discarded())
			r.Cancel()
		}
	})
}

func TestPitfallLastValueAtCompletion(t *testing.T) {
	for name, op := range samplers() {
		assert.Equal(t, "b@50 |@50", timelineOf(t, op(scripted("a@0 b@30 |@50"))), name)
	}
	holders := samplers()
	holders["BufferTimeout"], holders["DelayElements"] = joinedBatches(10), ops.DelayElements[string](100*milli)
	for name, op := range holders {
		raceTheTimer(t, op, (*sink.Sink[string]).Complete, func(r *contract.Recorder[string], discarded []string) {
			assert.Equal(t, "a@100 |@100", r.Timeline(), name)
			assert.Empty(t, discarded, name)
		})
	}
}

func TestPitfallNewerValueAbortsRunningWork(t *testing.T) {
	work := func(v string) flux.Flux[string] {
		return flux.FromFuncOn(scheduler.NewBounded(4), func(ctx context.Context) (string, error) {
			return v, scheduler.Sleep(ctx, time.Second)
		})
	}
	r, discarded := playOut(t, scripted("a@0 b@100 c@200").Transform(ops.SampleTimeout[string](50*milli), ops.ConcatMap(work)))
	assert.Equal(t, "a@1050 c@2050", r.Timeline())
	assert.Equal(t, []string{"b"}, discarded)
}

func TestPitfallNeverQuiet(t *testing.T) {
	busy := flux.Concat(ops.Take[int](200)(flux.Interval(50*milli)), flux.Never[int]())
	assert.Equal(t, "199@10100", timelineOf(t, ops.SampleTimeout[int](100*milli)(busy)))

	var want []string
	for second := 1; second <= 10; second++ {
		want = append(want, fmt.Sprintf("%d@%d", 20*second-1, 1000*second+40))
	}
	bounded := ops.SampleTimeoutWith(ops.SampleConfig[int]{Quiet: 100 * milli, MaxWait: 990 * milli})
	assert.Equal(t, strings.Join(want, " "), timelineOf(t, bounded(busy)))

	r, _ := playOut(t, ops.SampleTimeoutWith(ops.SampleConfig[int]{Quiet: 100 * milli, MaxWait: time.Second})(busy))
	assert.Len(t, r.Values(), 10, "when the timer and a value share an instant")
}

func TestPitfallSupersededValuesVanish(t *testing.T) {
	for name, op := range samplers() {
		r, discarded := playOut(t, op(scripted("a@0 b@10 c@20 |@500")))
		assert.Equal(t, map[bool]string{false: "c@120 |@500", true: "c@100 |@500"}[name == "Sample"], r.Timeline(), name)
		assert.Equal(t, []string{"a", "b"}, discarded, name)
	}
	var superseded []string
	r, discarded := playOut(t, ops.SampleTimeoutWith(ops.SampleConfig[string]{
		Quiet: 100 * milli, OnSuperseded: func(v string) { superseded = append(superseded, v) },
	})(scripted("a@0 b@10 c@20")))
	assert.Equal(t, "c@120", r.Timeline())
	assert.Equal(t, []string{"a", "b"}, superseded)
	assert.Empty(t, discarded)
}

// askSlowly requests one value at 0 and another at 1,000.
func askSlowly[T any](t *testing.T, f flux.Flux[T]) (r *contract.Recorder[T]) {
	t.Helper()
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		r = contract.Record(ctx, f, 1)
		vt.Advance(time.Second)
		r.Request(1)
		vt.Advance(time.Second)
		r.Cancel()
	})
	return r
}

func TestPitfallTimerFiresWithNoDemand(t *testing.T) {
	holders := samplers()
	for name, op := range holders {
		assert.Equal(t, "a@100 c@1000", askSlowly(t, op(scripted("a@0 b@150 c@500"))).Timeline(), "a newer sample replaces it: "+name)
	}
	holders["BufferTimeout"] = joinedBatches(10)
	for name, op := range holders {
		assert.Equal(t, "a@100 b@1000", askSlowly(t, op(scripted("a@0 b@150"))).Timeline(), name)
		assert.Equal(t, "a@100 b@1000 |@1000", askSlowly(t, op(scripted("a@0 b@150 |@400"))).Timeline(), name)
	}
	assert.Equal(t, "a@0 b@1000", askSlowly(t, ops.SampleFirst[string](100*milli)(scripted("a@0 b@150"))).Timeline())
	assert.Equal(t, "0@0 0@1000 |@1000", askSlowly(t, flux.Concat(flux.Just(0), flux.Delay(milli))).Timeline())

	ticks := askSlowly(t, flux.Interval(100*milli))
	assert.Equal(t, "0@100 #@200", ticks.Timeline())
	require.ErrorIs(t, ticks.Err(), flux.ErrOverflow)

	read := 0
	steady := flux.Range(0, 1000).Transform(ops.DelayElements[int](30*milli), ops.DoOnNext(func(int) { read++ }))
	askSlowly(t, ops.BufferTimeout[int](10, 100*milli)(steady))
	assert.LessOrEqual(t, read, 20, "memory is bounded by the demand")
}

func TestABatchThatWaitsGoesOnFilling(t *testing.T) {
	assert.Equal(t, "a@100 bcd@1000", askSlowly(t, joinedBatches(10)(scripted("a@0 b@150 c@400 d@700"))).Timeline())
	assert.Equal(t, "a@100 bc@1000", askSlowly(t, joinedBatches(3)(scripted("a@0 b@150 c@400 d@700"))).Timeline(), "with what was requested")
}

func TestPitfallTimeoutBlamesTheSource(t *testing.T) {
	everyFiveSeconds := func(source flux.Flux[int], opts ...ops.TimeoutOption) string {
		return timelineOf(t, source.Transform(ops.Timeout[int](time.Second, opts...), ops.DelayElements[int](5*time.Second)))
	}
	assert.Equal(t, "#@1000", everyFiveSeconds(flux.Range(0, 3), ops.EvenUnrequested()))
	assert.Equal(t, "0@5000 1@10000 2@15000 |@15000", everyFiveSeconds(flux.Range(0, 3)))
	assert.Equal(t, "0@5000 #@6000", everyFiveSeconds(openRange(1)), "a value that is owed still counts")
}

func TestPitfallValueAgainstDeadline(t *testing.T) {
	deadline := flux.Delay(100 * milli)
	for name, op := range map[string]textOp{
		"Timeout":        ops.Timeout[string](100 * milli),
		"TimeoutOr":      ops.TimeoutOr(100*milli, flux.Empty[string]()),
		"TimeoutWhen":    ops.TimeoutWhen(deadline, func(string) flux.Flux[int] { return deadline }),
		"TakeUntilOther": ops.TakeUntilOther[string](deadline),
		"SampleTimeout":  ops.SampleTimeout[string](100 * milli),
		"a group":        perGroup(func(string) int { return 0 }, ops.TimeoutOr(100*milli, flux.Empty[string]())),
	} {
		var refused []string
		raceTheTimer(t, op, func(in *sink.Sink[string]) {
			if refused = nil; in.TryEmit("b") != nil {
				refused = []string{"b"}
			}
			in.Complete()
		}, func(r *contract.Recorder[string], discarded []string) {
			assert.ElementsMatch(t, []string{"a", "b"}, slices.Concat(r.Values(), discarded, refused), name)
			if r.Err() != nil {
				require.ErrorIs(t, r.Err(), flux.ErrTimeout, name)
			}
			if r.Err() != nil || name == "a group" {
				assert.Equal(t, r.Err() == nil, slices.Contains(r.Values(), "b"), name)
			}
		})
	}
}

// A source that cannot be interrupted must not hold up what follows its timeout.
func TestFallbackDoesNotWaitForABlockedSource(t *testing.T) {
	limit := ops.Timeout[string](100 * milli)
	for name, steps := range map[string][]textOp{
		"TimeoutOr":     {ops.TimeoutOr(100*milli, flux.Just("x"))},
		"OnErrorReturn": {limit, ops.OnErrorReturn("x")},
		"SwitchIfEmpty": {ops.TakeUntilOther[string](flux.Delay(100 * milli)), ops.DefaultIfEmpty("x")},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				deaf := flux.FromFunc(func(context.Context) (string, error) {
					time.Sleep(time.Hour)
					return "late", nil
				})
				assert.Equal(t, "x@100 |@100", contract.Record(t.Context(), deaf.Transform(steps...), 1).Timeline())
			})
		})
	}
}

// backoffWaits returns the time that spec waits after a number of retries.
func backoffWaits(t *testing.T, spec ops.RetrySpec, failures int) (waits []time.Duration) {
	t.Helper()
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		var last time.Duration
		failing := flux.Defer(func(context.Context) flux.Flux[int] {
			waits, last = append(waits, vt.Elapsed()-last), vt.Elapsed()
			return flux.Error[int](errPitfall)
		})
		r := contract.Record(ctx, ops.RetryWhen[int](spec)(failing), 1)
		vt.Advance(time.Duration(failures) * time.Minute)
		r.Cancel()
	})
	return waits[1:]
}

func TestPitfallBackoffOverflows(t *testing.T) {
	const failures = 10_000
	waits := backoffWaits(t, ops.Backoff(failures, time.Second).MaxBackoff(time.Minute), failures)
	require.Len(t, waits, failures)
	assert.GreaterOrEqual(t, slices.Min(waits), time.Second)
	assert.GreaterOrEqual(t, slices.Min(waits[6:]), 30*time.Second)
	assert.LessOrEqual(t, slices.Max(waits), time.Minute)

	// With no cap the waits outlast any clock, so each is tried on its own.
	for _, jitter := range []float64{0, 0.5} {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			for made := 20; made < failures; made += 1 + made/100 {
				signal := ops.RetrySignal{Failure: errPitfall, TotalRetries: made}
				r := contract.Record(ctx, ops.Backoff(failures, time.Second).Jitter(jitter).Retry(ctx, signal), 1)
				vt.Advance(24 * time.Hour)
				require.Empty(t, r.Timeline(), "retry %d came within a day", made)
				r.Cancel()
			}
		})
	}
}

func TestLongestDurationDoesNotOverflow(t *testing.T) {
	const forever = math.MaxInt64
	for name, tc := range map[string]struct {
		op   textOp
		want string
	}{
		"Timeout":           {ops.Timeout[string](forever), "a@10 b@20"},
		"SampleFirst":       {ops.SampleFirst[string](forever), "a@10"},
		"Sample":            {ops.Sample[string](forever), ""},
		"SampleTimeout":     {ops.SampleTimeout[string](forever), ""},
		"DelayElements":     {ops.DelayElements[string](forever), ""},
		"DelaySubscription": {ops.DelaySubscription[string](forever), ""},
		"Interval":          {ops.TakeUntilOther[string](flux.Interval(forever)), "a@10 b@20"},
	} {
		late := scripted("a@5 b@15").Transform(tc.op, ops.DelaySubscription[string](5*milli))
		assert.Equal(t, tc.want, timelineOf(t, late), name)
	}
}

func TestPitfallCounterNeverResets(t *testing.T) {
	// It fails twice before each value, the first time just after the value before.
	flaky := func() flux.Flux[int] {
		attempt := 0
		return flux.Defer(func(context.Context) flux.Flux[int] {
			failure := flux.Error[int](fmt.Errorf("attempt %d: %w", attempt, errPitfall))
			switch attempt++; {
			case attempt == 21:
				return flux.Just(10)
			case attempt > 1 && attempt%2 == 1:
				return flux.Concat(flux.Just(attempt/2), failure)
			}
			return failure
		})
	}
	spec := ops.Backoff(3, 100*milli).Jitter(0)
	assert.Equal(t, "1@300 2@600 3@900 4@1200 5@1500 6@1800 7@2100 8@2400 9@2700 10@3000 |@3000",
		timelineOf(t, ops.RetryWhen[int](spec.Transient())(flaky())))

	r, _ := playOut(t, ops.RetryWhen[int](spec)(flaky()))
	assert.Equal(t, "1@300 #@700", r.Timeline())
	require.ErrorIs(t, r.Err(), flux.ErrRetriesExhausted)
	require.ErrorIs(t, r.Err(), errPitfall)
	require.ErrorContains(t, r.Err(), "attempt 3")
}

func TestPitfallTakeDoesNotStopTheSource(t *testing.T) {
	for name, op := range map[string]flux.Operator[int, int]{
		"Take":      ops.Take[int](3),
		"TakeUntil": ops.TakeUntil(func(v int) bool { return v == 2 }),
		"Zip": func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Zip(f, flux.Range(0, 3), func(a, _ int) int { return a })
		},
		"Share": func(f flux.Flux[int]) flux.Flux[int] { return f.Transform(ops.Share[int](), ops.Take[int](3)) },
		"GroupBy": func(f flux.Flux[int]) flux.Flux[int] {
			return f.Transform(perGroup(byItself, untouched[int]), ops.Take[int](3))
		},
		"Window": func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Pipe3(f, ops.Window[int](3), ops.Take[flux.Flux[int]](1), ops.FlatMap(untouched[int]))
		},
		"Rails": func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Pipe3(f, ops.Parallel[int](3), ops.Rails(ops.Take[int](1)), ops.Sequential)
		},
	} {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			cancelled := false
			r := contract.Record(ctx, flux.Interval(2*time.Second).Transform(ops.DoOnCancel[int](func() { cancelled = true }), op), flux.Unbounded)
			vt.Advance(6 * time.Second)
			assert.Equal(t, "0@2000 1@4000 2@6000 |@6000", r.Timeline(), name)
			assert.True(t, cancelled, name)
		})
	}
}

func TestATimeoutWhoseLimitHasPassedFiresAtOnce(t *testing.T) {
	require.Equal(t, "#@0", timelineOf(t, flux.Never[int]().Transform(ops.Timeout[int](-milli))))
	require.Equal(t, "1@0 |@0", timelineOf(t, flux.Never[int]().Transform(ops.TimeoutOr(-milli, flux.Just(1)))))
}
