package virtualtime_test

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

type exploration = func(context.Context, *virtualtime.Scheduler)

// lastWriteWins has an order bug: FlatMap lets the writes race.
func lastWriteWins(tb testing.TB) exploration {
	return func(ctx context.Context, _ *virtualtime.Scheduler) {
		pool := scheduler.NewBounded(3)
		last, err := flux.Pipe(flux.Range(1, 3), operators.FlatMap(func(version int) flux.Flux[int] {
			return flux.FromFuncOn(pool, func(ctx context.Context) (int, error) { return version, scheduler.Sleep(ctx, time.Second) })
		})).BlockLast(ctx)
		if err != nil || last != 3 {
			tb.Fatalf("stored version %d, error %v", last, err)
		}
	}
}

func TestExploreFindsAnOrderBugAndReplaysIt(t *testing.T) {
	virtualtime.Run(t, lastWriteWins(t))
	virtualtime.Explore(t, 1, lastWriteWins(t))

	explore := func(tb testing.TB) { virtualtime.Explore(tb, 100, lastWriteWins(tb)) }
	found := failureOf(t, explore)
	t.Log(found)
	assert.Contains(t, found, "It fails with 1 swap")
	command := regexp.MustCompile(`SLUICE_SWAPS=(\S+) SLUICE_SEED=(\d+) go test -run '\^` + t.Name() + `\$'`).FindStringSubmatch(found)
	require.NotNil(t, command, found)
	_, cause, _ := strings.Cut(found, "failed, with seed")

	t.Setenv("SLUICE_SEED", command[2])
	assert.Equal(t, regexp.MustCompile(`run \d+ of 100`).ReplaceAllString(found, "run 1 of 1"), failureOf(t, explore))
	t.Setenv("SLUICE_SWAPS", command[1])
	assert.Contains(t, failureOf(t, explore), cause)
	t.Setenv("SLUICE_SEED", "latest")
	assert.Contains(t, failureOf(t, explore), `SLUICE_SEED must be the seed that a failure printed, got "latest"`)
}

func TestExploreFailsIfItsClockIsNotUsed(t *testing.T) {
	assert.Contains(t, failureOf(t, func(tb testing.TB) {
		virtualtime.Explore(tb, 3, func(context.Context, *virtualtime.Scheduler) { _, _ = flux.Just(1).Collect(t.Context()) })
	}), "there was no order to explore")
}

// ordersOf returns every order in which the tasks that start arranges are seen to run.
func ordersOf(t *testing.T, start func(ctx context.Context, note func(string) func(context.Context))) []string {
	orders := map[string]bool{}
	virtualtime.Explore(t, 200, func(ctx context.Context, vt *virtualtime.Scheduler) {
		order := ""
		start(ctx, func(name string) func(context.Context) { return func(context.Context) { order += name } })
		vt.Advance(time.Minute)
		orders[order] = true
	})
	return slices.Sorted(maps.Keys(orders))
}

func TestExploreMakesAllThePossibleOrdersAndNoOthers(t *testing.T) {
	type note = func(string) func(context.Context)
	onPool := func(workers int) []string {
		return ordersOf(t, func(ctx context.Context, note note) {
			pool := scheduler.NewBounded(workers)
			for _, name := range []string{"a", "b", "c"} {
				require.NoError(t, pool.Schedule(ctx, note(name)))
			}
		})
	}
	assert.Equal(t, []string{"abc"}, onPool(1))
	assert.Equal(t, []string{"abc", "acb", "bac", "bca"}, onPool(2))
	assert.Equal(t, []string{"abc", "acb", "bac", "bca", "cab", "cba"}, onPool(3))

	assert.Equal(t, []string{"abxz", "axbz", "xabz"}, ordersOf(t, func(ctx context.Context, note note) {
		_, err := flux.Defer(func(pipeline context.Context) flux.Flux[int] {
			scheduler.AfterFunc(pipeline, time.Second, note("a"))
			scheduler.AfterFunc(pipeline, time.Second, note("b"))
			return flux.Empty[int]()
		}).Collect(ctx)
		require.NoError(t, err)
		scheduler.AfterFunc(ctx, time.Second, note("x"))
		scheduler.AfterFunc(ctx, time.Second+1, note("z"))
	}))
}

func TestExploreLetsOneTaskWaitOutALongChain(t *testing.T) {
	orders := ordersOf(t, func(ctx context.Context, note func(string) func(context.Context)) {
		require.NoError(t, scheduler.NewBounded(1).Schedule(ctx, note("x")))
		chain := scheduler.NewBounded(1)
		for range 20 {
			require.NoError(t, chain.Schedule(ctx, note("-")))
		}
	})
	assert.Contains(t, orders, "--------------------x")
}

func TestExploreNamesTheSeedOfAnyFailure(t *testing.T) {
	for name, fail := range map[string]func(context.Context, testing.TB){
		"an error": func(_ context.Context, tb testing.TB) { tb.Errorf("wrong") },
		"a panic":  func(context.Context, testing.TB) { panic("wrong") },
		"a fatal error in a task": func(ctx context.Context, tb testing.TB) {
			scheduler.AfterFunc(ctx, 0, func(context.Context) { tb.Fatalf("wrong") })
		},
		"leftover work": func(ctx context.Context, _ testing.TB) {
			scheduler.AfterFunc(ctx, time.Hour, func(context.Context) {})
		},
	} {
		t.Run(name, func(t *testing.T) {
			var seeds []uint64
			assert.Contains(t, failureOf(t, func(tb testing.TB) {
				defer func() { assert.Equal(t, name == "a panic", recover() != nil) }()
				virtualtime.Explore(tb, 10, func(ctx context.Context, vt *virtualtime.Scheduler) {
					if seeds = append(seeds, vt.Seed()); vt.Seed() == 7 {
						fail(ctx, tb)
					}
				}, virtualtime.Seed(5))
			}), "run 3 of 10 failed, with seed 7")
			assert.Equal(t, []uint64{5, 6, 7}, seeds)
		})
	}
}

func TestExploreBlamesNoSeedForAnEarlierFailure(t *testing.T) {
	failure := failureOf(t, func(tb testing.TB) {
		tb.Errorf("earlier")
		virtualtime.Explore(tb, 10, func(context.Context, *virtualtime.Scheduler) {})
	})
	assert.Contains(t, failure, "has failed already")
	assert.NotContains(t, failure, "SLUICE_SEED")
}
