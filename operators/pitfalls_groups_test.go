package operators_test

import (
	"context"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestPitfallMoreKeysThanSlots(t *testing.T) {
	t.Run("FlatMap takes any number of groups", func(t *testing.T) {
		r, _ := playOut(t, perGroup(byItself, untouched[int])(openRange(1000)))
		requireEachOnce(t, 1000, r.Values())
		require.NoError(t, r.Err())
	})
	t.Run("a limit is no obstacle once the source completes", func(t *testing.T) {
		r, _ := playOut(t, perGroup(byItself, untouched[int], ops.Concurrency(16))(flux.Range(0, 1000)))
		requireEachOnce(t, 1000, r.Values())
		assert.True(t, r.Completed())
	})
	for name, merge := range map[string]flux.Operator[intGroup, int]{
		"FlatMap":           ops.FlatMap(intGroup.Flux, ops.Concurrency(16)),
		"FlatMapSequential": ops.FlatMapSequential(intGroup.Flux, ops.Concurrency(16)),
		"ConcatMap":         ops.ConcatMap(intGroup.Flux),
	} {
		t.Run("a limit fails an open source in "+name, func(t *testing.T) {
			r, discarded := playOut(t, flux.Pipe2(openRange(1000), ops.GroupBy(byItself), merge))
			require.ErrorIs(t, r.Err(), flux.ErrOverflow)
			require.ErrorContains(t, r.Err(), "Concurrency")
			assert.True(t, strings.HasSuffix(r.Timeline(), "#@30000"), r.Timeline())
			requireEachOnce(t, 1000, r.Values(), discarded)
		})
	}
	// The groups are taken, and then wait in a stage that GroupBy knows nothing of.
	t.Run("groups that wait in a queue on the way", func(t *testing.T) {
		r, _ := playOut(t, flux.Pipe3(openRange(1000), ops.GroupBy(byItself),
			ops.PublishOn[intGroup](scheduler.NewParallel()), ops.FlatMap(intGroup.Flux, ops.Concurrency(16))))
		require.ErrorIs(t, r.Err(), flux.ErrOverflow)
	})
}

func TestPitfallLostAsAGroupCloses(t *testing.T) {
	t.Parallel()
	const values, keys = 50_000, 4096
	pool := scheduler.NewBounded(4)
	take, hop := ops.Take[int](1), ops.PublishOn[int](pool)
	for name, tc := range map[string]struct {
		values, keys int
		steps        []flux.Operator[int, int]
	}{
		"take, then hop":     {values, keys, []flux.Operator[int, int]{take, hop}},
		"hop, then take":     {values / 10, keys / 64, []flux.Operator[int, int]{hop, take}},
		"subscribe far away": {values / 10, keys / 64, []flux.Operator[int, int]{take, ops.SubscribeOn[int](pool)}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, discarded := contract.Discards[int](t.Context())
				each := func(g flux.Flux[int]) flux.Flux[int] { return g.Transform(tc.steps...) }
				got, err := perGroup(func(v int) int { return v % tc.keys }, each)(flux.Range(0, tc.values)).Collect(ctx)
				require.NoError(t, err)
				synctest.Wait()
				requireEachOnce(t, tc.values, got, discarded())
			})
		})
	}
}

func TestPitfallIdleKey(t *testing.T) {
	t.Parallel()
	t.Run("a new group gets the next value", func(t *testing.T) {
		source := scripted("k1@0 k2@90000 |@200000")
		assert.Equal(t, "k1@0 closed@60000 k2@90000 closed@150000 |@200000",
			timelineOf(t, perGroup(byInitial, thenClosed(expiringIdle[string](time.Minute)))(source)))
	})
	t.Run("no state remains", func(t *testing.T) {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			const keys = 10_000
			type key struct{ _ [16]byte } // Too large to share an allocation.
			var sampled []weak.Pointer[key]
			fresh := func(v int) *key {
				k := new(key)
				if v%10 == 0 {
					sampled = append(sampled, weak.Make(k))
				}
				return k
			}
			r := contract.Record(ctx, openRange(keys).Transform(perGroup(fresh, expiringIdle[int](time.Minute)), ops.Skip[int](keys)), 1)
			defer r.Cancel()
			require.Equal(t, keys, vt.Pending())
			vt.Advance(time.Minute)
			assert.Zero(t, vt.Pending())
			runtime.GC()
			assert.False(t, slices.ContainsFunc(sampled, func(k weak.Pointer[key]) bool { return k.Value() != nil }))
		})
	})
}

func TestGroupByAllowance(t *testing.T) {
	t.Parallel()
	const allowance = 65_536
	// Only 0 has a subscriber. Every other value goes to one group that has none.
	onlyZero := func(source flux.Flux[int], opts ...ops.GroupByOption) flux.Flux[int] {
		return flux.Pipe3(source, ops.GroupBy(func(v int) int { return min(v, 1) }, opts...),
			ops.Filter(func(g intGroup) bool { return g.Key() == 0 }), ops.FlatMap(intGroup.Flux))
	}
	t.Run("far more than the prefetch may wait", func(t *testing.T) {
		assert.Equal(t, "0@0 |@0", timelineOf(t, onlyZero(flux.Concat(flux.Range(1, 5000), flux.Just(0)))))
	})
	t.Run("a full one pauses the source, and then fails", func(t *testing.T) {
		read := 0
		endless := ops.DoOnNext(func(int) { read++ })(flux.Range(0, math.MaxInt))
		r, discarded := playOut(t, onlyZero(endless, ops.StallLimit(time.Second)))
		assert.Equal(t, "0@0 #@1000", r.Timeline())
		require.ErrorIs(t, r.Err(), flux.ErrOverflow)
		require.ErrorContains(t, r.Err(), "subscribe to every group")
		assert.InDelta(t, allowance+128, read, 129)
		requireEachOnce(t, read, r.Values(), discarded)
	})
	t.Run("a subscriber that comes in time resumes it", func(t *testing.T) {
		late := ops.DelaySubscription[int](29 * time.Second)
		counted := flux.Pipe2(flux.Range(0, allowance+1000), perGroup(func(int) int { return 0 }, late), ops.Count[int]())
		assert.Equal(t, "66536@29000 |@29000", timelineOf(t, counted))
	})
}

func TestGroupByStallLimit(t *testing.T) {
	oneAtATime := func(each textOp, limit time.Duration) flux.Flux[string] {
		return flux.Pipe2(scripted("a@0 b@0 c@0"), ops.GroupBy(byInitial, ops.StallLimit(limit)),
			ops.ConcatMap(func(g textGroup) flux.Flux[string] { return each(g.Flux()) }))
	}
	assert.Equal(t, "a@0 #@100", timelineOf(t, oneAtATime(untouched, 100*milli)))
	assert.Equal(t, "a@0", timelineOf(t, oneAtATime(untouched, math.MaxInt64)), "no limit")
	assert.Equal(t, "a@0 b@80 c@160", timelineOf(t, oneAtATime(expiringIdle[string](80*milli), 100*milli)), "progress restarts it")
}

// holdGroups returns each group of source as it comes, subscribed to none.
func holdGroups(ctx context.Context, source flux.Flux[string], opts ...ops.GroupByOption) *contract.Recorder[textGroup] {
	return contract.Record(ctx, ops.GroupBy(byInitial, opts...)(source), flux.Unbounded)
}

func TestCancelledGroupsQueue(t *testing.T) {
	open := flux.Concat(flux.Just("k1", "k2", "k3"), flux.Never[string]())
	for name, tc := range map[string]struct {
		source           flux.Flux[string]
		taken            int64
		moved, discarded []string
	}{
		"moves in order to a fresh group":     {source: open, taken: 1, moved: []string{"k2", "k3"}},
		"is discarded if the group took none": {source: open, discarded: []string{"k1", "k2", "k3"}},
		"is discarded after completion":       {source: flux.Just("k1", "k2", "k3"), taken: 1, discarded: []string{"k2", "k3"}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, discarded := contract.Discards[string](t.Context())
			groups := holdGroups(ctx, tc.source)
			defer groups.Cancel()
			contract.Record(ctx, groups.Values()[0].Flux(), tc.taken).Cancel()
			var moved []string
			for _, fresh := range groups.Values()[1:] {
				r := contract.Record(ctx, fresh.Flux(), flux.Unbounded)
				moved = append(moved, r.Values()...)
				r.Cancel()
			}
			assert.Equal(t, tc.moved, moved)
			assert.Equal(t, tc.discarded, discarded())
		})
	}
}

func TestGroupByCompletion(t *testing.T) {
	t.Run("goes in the order of last values", func(t *testing.T) {
		joined := flux.Pipe2(flux.Just("a1", "b1", "c1", "d1", "b2", "a2"), ops.GroupBy(byInitial),
			ops.FlatMap(func(g textGroup) flux.Flux[[]string] { return ops.CollectList[string]()(g.Flux()) }))
		assert.Equal(t, "[c1]@0 [d1]@0 [b1 b2]@0 [a1 a2]@0 |@0", timelineOf(t, joined))
	})
	t.Run("waits for subscribed groups only", func(t *testing.T) {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			groups := holdGroups(ctx, scripted("a1@0 a2@0 b1@0 |@10"))
			vt.Advance(0)
			a := contract.Record(ctx, groups.Values()[0].Flux(), 1)
			vt.Advance(time.Hour)
			assert.False(t, groups.Completed())
			a.Request(1)
			assert.True(t, groups.Completed())
			assert.Equal(t, "b1@0 |@0", contract.Record(ctx, groups.Values()[1].Flux(), 1).Timeline())
		})
	})
}

func TestStuckGroupHoldsUpOthersOnlyAtThePrefetch(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		groups := holdGroups(ctx, scripted("a0@0 b0@0 b1@1 b2@2 b3@3 b4@4 a1@5 a2@6 b5@7 b6@8"), ops.Prefetch(8))
		defer groups.Cancel()
		vt.Advance(0)
		stuck := contract.Record(ctx, groups.Values()[0].Flux(), 0)
		defer stuck.Cancel()
		flowing := contract.Record(ctx, groups.Values()[1].Flux(), flux.Unbounded)
		defer flowing.Cancel()
		vt.Advance(time.Second)
		assert.Len(t, flowing.Values(), 7)
	})
}

func TestInnerFluxCanBeSubscribedOnce(t *testing.T) {
	twice := func(f flux.Flux[int]) flux.Flux[int] { return flux.Concat(f, f) }
	source := flux.Just(1)
	for name, f := range map[string]flux.Flux[int]{
		"group":  perGroup(byItself, twice)(source),
		"window": flux.Pipe2(source, ops.Window[int](2), ops.FlatMap(twice)),
		"rail":   flux.Pipe3(source, ops.Parallel[int](1), ops.Rails(twice), ops.Sequential),
	} {
		got, err := f.Collect(t.Context())
		assert.Equal(t, []int{1}, got, name)
		require.ErrorContains(t, err, name+" can be subscribed only once")
	}
}

func TestGroupByRefusesAnUnusableKey(t *testing.T) {
	_, err := ops.GroupBy(func(int) float64 { return math.NaN() })(flux.Just(1)).Collect(t.Context())
	require.ErrorContains(t, err, "not equal to itself")
	_, err = ops.GroupBy(func(v int) any { return []int{v} })(flux.Just(1)).Collect(t.Context())
	require.ErrorAs(t, err, new(*flux.PanicError))
}

func TestWhileIdle(t *testing.T) {
	expiry, slow := expiringIdle[string](100*milli), ops.DelayElements[string](500*milli)
	t.Run("a queued value keeps the group", func(t *testing.T) {
		assert.Equal(t, "k1@500 k2@1000 k3@1500 closed@1500",
			timelineOf(t, perGroup(byInitial, thenClosed(expiry, slow))(scripted("k1@0 k2@10 k3@550"))))
	})
	t.Run("a hold keeps the group until its release", func(t *testing.T) {
		held := flux.Pipe2(scripted("k1@0 k2@300"), ops.GroupBy(byInitial), ops.FlatMap(func(g textGroup) flux.Flux[string] {
			return thenClosed(expiry, ops.DoOnNext(func(string) { g.Hold() }), slow, ops.DoOnNext(func(string) { g.Release() }))(g.Flux())
		}))
		assert.Equal(t, "k1@500 k2@1000 closed@1100", timelineOf(t, held))
	})
	t.Run("a held group is not polled", func(t *testing.T) {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			groups := holdGroups(ctx, scripted("k@0"))
			defer groups.Cancel()
			vt.Advance(0)
			g := groups.Values()[0]
			r := contract.Record(ctx, expiry(g.Flux()), 1)
			g.Hold()
			vt.Advance(time.Second)
			assert.Zero(t, vt.Pending())
			g.Release()
			vt.Advance(time.Second)
			assert.Equal(t, "k@0 |@1100", r.Timeline())
			assert.PanicsWithValue(t, "operators.Grouped.Release: the group is not held", g.Release)
		})
	})
	t.Run("it must come first on a group", func(t *testing.T) {
		for _, f := range []flux.Flux[string]{
			expiry(scripted("k@0")),
			perGroup(byInitial, thenClosed(ops.Map(strings.ToUpper), expiry))(scripted("k@0")),
		} {
			r, _ := playOut(t, f)
			require.ErrorContains(t, r.Err(), "first operator on a group")
		}
	})
}

func TestWorkOnAKeyNeverOverlapsThroughExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const values, keys = 1500, 3
		var next [keys]int // Unguarded, so that the race detector sees an overlap.
		pool := scheduler.NewBounded(keys)
		source := flux.Pipe2(flux.Range(0, values), ops.DoOnNext(func(v int) { time.Sleep(time.Duration(v%2) * milli) }),
			ops.GroupBy(func(v int) int { return v % keys }))
		opened := 0
		_, err := flux.Pipe2(source, ops.DoOnNext(func(intGroup) { opened++ }), ops.FlatMap(func(g intGroup) flux.Flux[int] {
			return g.Flux().Transform(expiringIdle[int](milli), ops.DoOnNext(func(int) { g.Hold() }), ops.PublishOn[int](pool),
				ops.DoOnNext(func(v int) {
					assert.Equal(t, next[g.Key()], v/keys)
					time.Sleep(time.Duration(v%4/3) * milli)
					next[g.Key()]++
					g.Release()
				}))
		})).Collect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, [keys]int{500, 500, 500}, next)
		assert.Greater(t, opened, keys)
	})
}

func TestTimeoutOnAGroupCountsWhatReachesIt(t *testing.T) {
	notTwo := ops.Filter(func(v string) bool { return v != "k2" })
	deadline := flux.Delay(100 * milli)
	for name, limit := range map[string]textOp{
		"Timeout":     ops.Timeout[string](100 * milli),
		"TimeoutWhen": ops.TimeoutWhen(deadline, func(string) flux.Flux[int] { return deadline }),
	} {
		assert.Equal(t, "k1@0 #@100", timelineOf(t, perGroup(byInitial, thenClosed(notTwo, limit))(scripted("k1@0 k2@50"))), name)
	}
}
