package handler_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func withPipeline(t *testing.T, test func(*rig, *handler.Pipeline[job])) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		r := &rig{t: t, ctx: ctx, vt: vt, attempts: map[string]int{}, results: map[string]handler.Result[job]{}}
		cfg := r.config()
		cfg.PartitionKey = func(j job) string { return j.partition[:1] } // Panics on an empty one.
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		test(r, p)
	})
}

func TestAnErrorFromTheSourceFollowsTheHandlingOfWhatWasAccepted(t *testing.T) {
	withPipeline(t, func(r *rig, p *handler.Pipeline[job]) {
		source := flux.Pipe(flux.Range(0, 3), operators.TryMap(func(n int) (job, error) {
			if n == 1 {
				return job{}, errBoom
			}
			return job{id: "pending", partition: "a"}, nil
		}))
		emitted, err := p.CreateFlux(source).Collect(r.ctx)
		assert.Equal(t, errBoom, err, "our OnErrorContinue does not reach the source")
		assert.Equal(t, []job{{id: "pending", partition: "a"}}, emitted)
		assert.Equal(t, handler.Handled, r.results["pending"].Outcome)
	})
}

func TestEndingTheContextAbandonsWhatIsPending(t *testing.T) {
	withPipeline(t, func(r *rig, p *handler.Pipeline[job]) {
		jobs := flux.Just(job{id: "running", partition: "a", takes: time.Hour}, job{id: "behind", partition: "a", key: "k"})
		_, err := p.CreateFlux(flux.Concat(jobs, flux.Never[job]())).Collect(r.endsAt(time.Second))
		assert.Equal(t, context.Canceled, err)
		assert.Equal(t, map[string]handler.Outcome{"running": handler.Abandoned, "behind": handler.Abandoned}, r.outcomes())
		assert.Equal(t, handler.Stats{Accepted: 2, Abandoned: 2, Enabled: true}, p.Stats())
	})
}

func TestCreateFluxRefusesAnEventWhoseKeyPanics(t *testing.T) {
	withPipeline(t, func(r *rig, p *handler.Pipeline[job]) {
		good := job{id: "good", partition: "a"}
		emitted, err := p.CreateFlux(flux.Just(job{id: "bad"}, good)).Collect(r.ctx)
		require.NoError(t, err)
		assert.Equal(t, []job{good}, emitted)
		assert.Equal(t, handler.Stats{Accepted: 1, Handled: 1, Refused: 1, Enabled: true}, p.Stats())
	})
}

func TestASlowSubscriberDoesNotEndTheFlux(t *testing.T) {
	withPipeline(t, func(r *rig, p *handler.Pipeline[job]) {
		jobs := ownPartitions("p", 2000, 0)
		for i := range jobs {
			jobs[i].key = jobs[i].id
		}
		emitted, err := flux.Pipe(p.CreateFlux(flux.FromSlice(jobs)), operators.DelayElements[job](time.Minute)).Collect(r.ctx)
		require.NoError(t, err)
		assert.Equal(t, jobs, emitted)
	})
}

func TestPartitionEndsAnIdlePartition(t *testing.T) {
	withPipeline(t, func(r *rig, p *handler.Pipeline[job]) {
		a := job{partition: "a"}
		first, err := flux.Pipe(p.Partition(flux.Concat(flux.Just(a, a), flux.Never[job]())),
			operators.FlatMap(operators.CollectList[job]())).BlockFirst(r.ctx)
		require.NoError(t, err)
		assert.Equal(t, []job{a, a}, first)
		assert.Equal(t, time.Second, r.vt.Elapsed())
	})
}

func TestTheDiscardHookHearsOnlyOfTheUsersOwnValues(t *testing.T) {
	virtualtime.Explore(t, 20, func(ctx context.Context, vt *virtualtime.Scheduler) {
		var discarded []any
		ctx, cancel := context.WithCancel(flux.WithDiscard(ctx, func(v any) { discarded = append(discarded, v) }))
		scheduler.AfterFunc(ctx, 100*ms, func(context.Context) { cancel() })
		cfg := (&rig{}).config()
		cfg.OnOutcome, cfg.Properties.RetryCount = nil, 0
		cfg.Handle = func(ctx context.Context, j job) error {
			if j.id == "inner" {
				flux.Discard(ctx, "from Handle")
			}
			return errBoom
		}
		p, err := handler.NewPipeline(cfg)
		require.NoError(t, err)
		source := flux.Concat(flux.FromSlice(ownPartitions("p", 50, 0)), flux.Never[job]())
		_, err = p.CreateFlux(source).Collect(ctx)
		vt.Advance(0)
		assert.Equal(t, context.Canceled, err)
		assert.Empty(t, discarded)

		_, err = p.CreateFlux(flux.Just(job{id: "inner"})).Collect(context.WithoutCancel(ctx))
		require.NoError(t, err)
		assert.Equal(t, []any{"from Handle"}, discarded)
	})
}

func TestAPartitionCanBeSubscribedOnlyOnce(t *testing.T) {
	withPipeline(t, func(r *rig, p *handler.Pipeline[job]) {
		twice := func(partition flux.Flux[job]) flux.Flux[job] { return flux.Merge(partition, partition) }
		_, err := flux.Pipe(p.Partition(flux.Just(job{partition: "a"})), operators.FlatMap(twice)).Collect(r.ctx)
		assert.ErrorContains(t, err, "only once")
	})
}

// onBothClocks runs test in virtual time, and on the real clock of a bubble.
func onBothClocks(t *testing.T, test func(*testing.T, context.Context)) {
	t.Run("virtual", func(t *testing.T) {
		virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) { test(t, ctx) })
	})
	t.Run("real", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, t.Context()) }) })
}

// withSlowFunctions is a pipeline whose Handle or HandleBatch, and OnOutcome, take a second
// whatever their contexts say, unless the event is "quick". They count themselves in running.
func withSlowFunctions(t *testing.T, test func(*testing.T, context.Context, *handler.Pipeline[string], *atomic.Int64)) {
	for _, batch := range []bool{false, true} {
		t.Run(fmt.Sprint("HandleBatch=", batch), func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, ctx context.Context) {
				var running, calls atomic.Int64
				block := func(s string) {
					if s != "quick" {
						running.Add(1)
						defer running.Add(-1)
						assert.NoError(t, scheduler.Sleep(ctx, time.Second))
					}
				}
				handle := func(_ context.Context, s string) error {
					if s != "quick" {
						assert.EqualValues(t, 1, calls.Add(1), "two calls for one key")
						defer calls.Add(-1)
					}
					block(s)
					return nil
				}
				cfg := quietConfig()
				cfg.Properties.DebounceTime, cfg.Properties.MaxBatch, cfg.Handle = 10*ms, 1, handle
				if batch {
					cfg.Handle, cfg.HandleBatch = nil, func(ctx context.Context, events []string) error { return handle(ctx, events[0]) }
				}
				cfg.OnOutcome = func(_ context.Context, r handler.Result[string]) { block(r.Event) }
				p, err := handler.NewPipeline(cfg)
				require.NoError(t, err)
				test(t, ctx, p, &running)
			})
		})
	}
}

func later[T any](d time.Duration, f flux.Flux[T]) flux.Flux[T] {
	return f.Transform(operators.DelaySubscription[T](d))
}

func TestATerminalWaitsForTheCallsAndHooksOfCreateFlux(t *testing.T) {
	withSlowFunctions(t, func(t *testing.T, ctx context.Context, p *handler.Pipeline[string], running *atomic.Int64) {
		for _, slow := range [][]string{{"slow"}, {"slow", "slow", "slow", "slow", "slow"}} {
			source := flux.Concat(flux.FromSlice(slow), later(20*ms, flux.Just("quick")), flux.Never[string]())
			first, err := p.CreateFlux(source).BlockFirst(ctx)
			require.NoError(t, err)
			assert.Equal(t, "quick", first)
			assert.Zero(t, running.Load()+p.Stats().Pending)
		}
	})
}

func TestUnderRetryTheOldSubscriptionsCallEndsBeforeTheNewOneBegins(t *testing.T) {
	withSlowFunctions(t, func(t *testing.T, ctx context.Context, p *handler.Pipeline[string], _ *atomic.Int64) {
		failingSource := p.CreateFlux(flux.Concat(flux.Just("slow"), later(20*ms, flux.Error[string](errBoom))))
		failingBelow := p.CreateFlux(flux.Concat(flux.Just("slow"), later(20*ms, flux.Just("quick")), flux.Never[string]())).
			Transform(operators.TryMap(func(string) (string, error) { return "", errBoom }))
		for _, f := range []flux.Flux[string]{failingSource, failingBelow} {
			_, err := f.Transform(operators.Retry[string](2)).Collect(ctx)
			assert.ErrorIs(t, err, errBoom)
		}
		assert.EqualValues(t, 3+2*3, p.Stats().Handled)
	})
}

func TestCreateFluxThatIsCancelledAtOnceLeavesNothing(t *testing.T) {
	virtualtime.Explore(t, 20, func(ctx context.Context, vt *virtualtime.Scheduler) {
		p, err := handler.NewPipeline(quietConfig())
		require.NoError(t, err)
		_, err = p.CreateFlux(flux.Never[string]()).Transform(operators.TakeUntilOther[string](flux.Delay(0))).Collect(ctx)
		require.NoError(t, err)
		assert.Zero(t, vt.Pending())
	})
}
