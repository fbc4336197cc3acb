package virtualtime_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func always(int) bool { return true }
func never(int) bool  { return false }

func TestVerifyPassesARightScript(t *testing.T) {
	inRun(t, func() {
		var recorded []int
		virtualtime.Verify(t, flux.Interval(time.Hour).Transform(operators.Take[int](8))).
			ExpectSubscription().
			ExpectNoEvent(time.Hour).
			ExpectNext(0, 1).
			ExpectElapsed(2 * time.Hour).
			RecordInto(&recorded).
			ExpectNextCount(2).
			ExpectNextMatches(func(n int) bool { return n == 4 }).
			RecordInto(nil).
			ThenAwait(90 * time.Minute).
			ExpectElapsed(390 * time.Minute).
			ThenConsumeWhile(func(n int) bool { return n < 7 }).
			ExpectNext(7).
			ExpectComplete()
		assert.Equal(t, []int{2, 3, 4}, recorded)

		virtualtime.Verify(t, flux.Just([]int{1, 2})).ExpectNext([]int{1, 2}).ExpectComplete()
		virtualtime.Verify(t, flux.Error[int](fmt.Errorf("wrapped: %w", errBoom))).ExpectError(errBoom)
		virtualtime.Verify(t, flux.Error[int](errBoom)).ExpectErrorMatches(func(err error) bool { return err.Error() == "boom" })
	})
}

func TestVerifyControlsDemand(t *testing.T) {
	inRun(t, func() {
		var source virtualtime.Publisher[int]
		virtualtime.Verify(t, source.Flux(), virtualtime.InitialDemand(0)).
			Then(func() { assert.Zero(t, source.Demand()) }).
			ThenRequest(2).
			Then(func() { source.Next(1) }).
			ExpectNext(1).
			Then(func() { assert.EqualValues(t, 1, source.Demand()) }).
			ThenCancel()
		assert.True(t, source.Cancelled())
	})
}

func TestVerifyDoesNotLetASleepingSourceMoveTheClock(t *testing.T) {
	inRun(t, func() {
		slow := flux.FromFunc(func(ctx context.Context) (int, error) { return 1, scheduler.Sleep(ctx, time.Hour) })
		virtualtime.Verify(t, slow).ExpectElapsed(0).ExpectNoEvent(time.Hour).ExpectNext(1).ExpectComplete()
		virtualtime.Verify(t, slow, virtualtime.InitialDemand(0)).ThenRequest(1).ExpectElapsed(0).ThenCancel()
	})
}

func TestVerifyOnTheTestsScheduler(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		vt.Advance(time.Minute)
		virtualtime.Verify(t, flux.Interval(time.Second), virtualtime.WithContext(ctx)).
			Then(func() { vt.Advance(2 * time.Second) }).
			ExpectNext(0, 1, 2).
			ThenCancel()
		assert.Equal(t, 63*time.Second, vt.Elapsed())
	})
}

func TestVerifyUnderAPlainContext(t *testing.T) {
	var discarded []int
	inRun(t, func() {
		ctx, cancel := context.WithCancel(flux.WithDiscard(t.Context(), func(n int) { discarded = append(discarded, n) }))
		virtualtime.Verify(t, flux.Interval(time.Hour).Transform(operators.Filter(never)), virtualtime.WithContext(ctx)).
			ExpectNoEvent(2 * time.Hour).
			Then(cancel).
			ExpectError(context.Canceled)
	})
	assert.Equal(t, []int{0, 1}, discarded)
}

func TestVerifyTakesTheStartOfAnEndlessSource(t *testing.T) {
	inRun(t, func() {
		endless, budget := flux.Range(0, math.MaxInt), virtualtime.TaskBudget(1000)
		virtualtime.Verify(t, endless, budget).ExpectNext(0, 1, 2).ThenCancel()
		virtualtime.Verify(t, endless.Transform(operators.PublishOn[int](scheduler.NewParallel())), budget).ExpectNext(0, 1, 2).ThenCancel()
	})
}

func TestAScriptsOwnBudgetOutranksThatOfRun(t *testing.T) {
	inRun(t, func() {
		virtualtime.Verify(t, flux.Interval(time.Second), virtualtime.TaskBudget(1_000_000)).ExpectNextCount(20).ThenCancel()
	}, virtualtime.TaskBudget(10))
}

func TestAWrongScriptSaysWhatIsWrong(t *testing.T) {
	type steps = *virtualtime.Steps[int]
	var (
		ticks   = flux.Interval(time.Second)
		endless = flux.Range(0, math.MaxInt)
		rude    = flux.New(func(ctx context.Context, down flux.Subscriber[int]) {
			flux.Never[int]().Attach(ctx, down)
			down.OnNext(7)
		})
		noDemand = virtualtime.InitialDemand(0)
		budget   = virtualtime.TaskBudget(100)
	)
	for name, c := range map[string]struct {
		f      flux.Flux[int]
		option virtualtime.Option
		script func(steps)
		want   []string
	}{
		"another value": {ticks, budget, func(s steps) { s.ExpectNext(0, 5) },
			[]string{"ExpectNext: signal 2, at 2s", "want: value 5\n", "got:  value 1"}},
		"completion for a value": {flux.Empty[int](), budget, func(s steps) { s.ExpectNext(1) }, []string{"got:  completion"}},
		"a panic for a value": {ticks.Transform(operators.Filter(func(int) bool { panic("oops") })), budget,
			func(s steps) { s.ExpectNext(1) }, []string{`got:  error "panic: oops"`, "verify_test.go"}},
		"a value that never comes": {flux.Never[int](), budget, func(s steps) { s.ExpectNext(1) },
			[]string{"want value 1, but at 720h0m0s Sluice has had nothing to run", "no timer or task is pending"}},
		"a value that was not requested": {flux.Just(1), noDemand, func(s steps) { s.ExpectNext(1) }, []string{"is a ThenRequest missing?"}},
		"endless timers": {ticks.Transform(operators.Filter(never)), budget, func(s steps) { s.ExpectComplete() },
			[]string{"want completion, but at 1m41s the budget of 100 tasks", "raise the TaskBudget", "pending: flux.Interval, due in 0s"}},
		"too few values": {flux.Just(1, 2), budget, func(s steps) { s.ExpectNextCount(3) },
			[]string{"ExpectNextCount", "want: 3 values (2 have come)", "got:  completion"}},
		"a refused value": {flux.Just(1), budget, func(s steps) { s.ExpectNextMatches(never) }, []string{"ExpectNextMatches", "got:  value 1"}},
		"consuming for ever": {ticks, budget, func(s steps) { s.ThenConsumeWhile(always) },
			[]string{"ThenConsumeWhile", "it has accepted 100", "budget"}},
		"waiting for ever": {ticks, budget, func(s steps) { s.ThenAwait(math.MaxInt64) }, []string{"ThenAwait", "budget"}},
		"an early event": {ticks, budget, func(s steps) { s.ExpectNoEvent(time.Second + 1) },
			[]string{"ExpectNoEvent: signal 1, at 1s", "no signal for 1.000000001s", "got:  value 0"}},
		"an event that no step took": {ticks, budget, func(s steps) { s.ThenAwait(time.Second).ExpectNoEvent(1) }, []string{"got:  value 0"}},
		"another time": {ticks, budget, func(s steps) { s.ExpectNext(0).ExpectElapsed(time.Minute) },
			[]string{"ExpectElapsed: want the clock at 1m0s, but it is at 1s"}},
		"no subscription": {flux.New(func(context.Context, flux.Subscriber[int]) {}), budget, func(s steps) { s.ExpectSubscription() },
			[]string{"want a call of OnSubscribe"}},
		"a value for completion":  {ticks, budget, func(s steps) { s.ExpectComplete() }, []string{"want: completion", "got:  value 0"}},
		"an error for completion": {flux.Error[int](errBoom), budget, func(s steps) { s.ExpectComplete() }, []string{`got:  error "boom"`}},
		"another error": {flux.Error[int](errBoom), budget, func(s steps) { s.ExpectError(errors.New("boom")) },
			[]string{`want: an error that matches "boom" by errors.Is`, `got:  error "boom"`}},
		"completion for an error": {flux.Empty[int](), budget, func(s steps) { s.ExpectError(errBoom) }, []string{"got:  completion"}},
		"a refused error": {flux.Error[int](errBoom), budget, func(s steps) { s.ExpectErrorMatches(func(error) bool { return false }) },
			[]string{"ExpectErrorMatches", `got:  error "boom"`}},
		"a nil target":     {flux.Empty[int](), budget, func(s steps) { s.ExpectError(nil) }, []string{"use ExpectErrorMatches"}},
		"a request of 0":   {ticks, budget, func(s steps) { s.ThenRequest(0) }, []string{"ThenRequest: n must be positive, got 0"}},
		"a negative wait":  {ticks, budget, func(s steps) { s.ThenAwait(-1) }, []string{"ThenAwait: d must not be negative, got -1ns"}},
		"a negative count": {ticks, budget, func(s steps) { s.ExpectNextCount(-1) }, []string{"n must not be negative, got -1"}},
		"a rude source":    {rude, noDemand, func(s steps) { s.ThenCancel() }, []string{"ThenCancel", "value 7, which was not requested"}},
		"a flood":          {endless, budget, func(s steps) { s.ThenConsumeWhile(always).ExpectComplete() }, []string{"more than 100 values", "InitialDemand"}},
		"no last step":     {ticks, budget, func(s steps) { s.ExpectNext(0) }, []string{"starts at verify_test.go:", "left unfinished"}},
		"a step after the last": {ticks, budget, func(s steps) { s.ThenCancel(); s.ExpectNext(0) },
			[]string{"ExpectNext: the script has already ended with ThenCancel"}},
	} {
		t.Run(name, func(t *testing.T) {
			failures := (&recorder{TB: t}).run(func(tb testing.TB) {
				inRun(tb, func() { c.script(virtualtime.Verify(tb, c.f, c.option)) })
			})
			if name == "no last step" { // Its timer is left over too.
				failures = failures[1:]
			}
			require.Len(t, failures, 1)
			for _, want := range c.want {
				assert.Contains(t, failures[0], want)
			}
		})
	}
}

func TestAStuckTestListsTheCheckpoints(t *testing.T) {
	inRun(t, func() {
		stuck := flux.Concat(flux.Just(1), flux.Never[int]()).Transform(operators.Checkpoint[int]("after the source"))
		assert.Contains(t, failureOf(t, func(tb testing.TB) { virtualtime.Verify(tb, stuck).ExpectNext(1, 2) }), "after the source")
		assert.Contains(t, failureOf(t, func(tb testing.TB) { virtualtime.Marbles[int]{}.Expect(tb, stuck, "12|") }), "after the source")
	})
}

func TestValuesThatDifferLookDifferent(t *testing.T) {
	inRun(t, func() {
		assert.Contains(t, failureOf(t, func(tb testing.TB) { virtualtime.Verify(tb, flux.Just[any](int64(1))).ExpectNext(1) }),
			"want: value int(1)\n\tgot:  value int64(1)")
		assert.Contains(t, failureOf(t, func(tb testing.TB) { virtualtime.Verify(tb, flux.Just([]int{})).ExpectNext(nil) }),
			"want: value []int(nil)\n\tgot:  value []int{}")
	})
}

func TestNoStepRunsAfterAFailure(t *testing.T) {
	inRun(t, func() {
		var source virtualtime.Publisher[int]
		failures := (&recorder{TB: t, carryOn: true}).run(func(tb testing.TB) {
			virtualtime.Verify(tb, source.Flux()).ExpectNext(1).Then(func() { t.Error("it went on") }).ExpectComplete()
		})
		assert.Len(t, failures, 1)
		assert.True(t, source.Cancelled())
	})
}

func TestAnOptionThatDoesNotApplyPanics(t *testing.T) {
	inRun(t, func() {
		assert.PanicsWithValue(t, "virtualtime.Simulate: the option InitialDemand does not apply here",
			func() {
				virtualtime.Simulate(func(context.Context, *virtualtime.Scheduler) {}, virtualtime.InitialDemand(1))
			})
		assert.PanicsWithValue(t, "virtualtime.Verify: the option Demand does not apply here",
			func() { virtualtime.Verify(t, flux.Just(1), virtualtime.Demand("1")) })
		assert.PanicsWithValue(t, "virtualtime.Verify: the clock is running already, so give Seed to virtualtime.Run", func() {
			virtualtime.Verify(t, flux.Just(1), virtualtime.Seed(1))
		})
	})
}

// BenchmarkUsingUpTheBudget is how long a step takes to fail against an endless Interval.
func BenchmarkUsingUpTheBudget(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		require.Len(b, (&recorder{TB: b}).run(func(tb testing.TB) {
			inRun(tb, func() { virtualtime.Verify(tb, flux.Interval(time.Second)).ThenConsumeWhile(always) })
		}), 1)
	}
}
