package flux_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

var errBroken = errors.New("broken")

func thenBroken(values ...int) flux.Flux[int] {
	return flux.Concat(flux.Just(values...), flux.Error[int](errBroken))
}

// meter tells how far an endless source has been read.
type meter struct {
	read      int
	cancelled bool
}

func (m *meter) source() flux.Flux[int] {
	return flux.Range(0, math.MaxInt).Transform(
		operators.DoOnNext(func(int) { m.read++ }), operators.DoOnCancel[int](func() { m.cancelled = true }))
}

func ignoreValue(int) error { return nil }

// everyTerminal runs a Flux to its end in each way there is.
func everyTerminal() map[string]func(context.Context, flux.Flux[int]) error {
	return map[string]func(context.Context, flux.Flux[int]) error{
		"ForEach":    func(ctx context.Context, f flux.Flux[int]) error { return f.ForEach(ctx, ignoreValue) },
		"Collect":    func(ctx context.Context, f flux.Flux[int]) error { _, err := f.Collect(ctx); return err },
		"BlockFirst": func(ctx context.Context, f flux.Flux[int]) error { _, err := f.BlockFirst(ctx); return err },
		"BlockLast":  func(ctx context.Context, f flux.Flux[int]) error { _, err := f.BlockLast(ctx); return err },
		"All": func(ctx context.Context, f flux.Flux[int]) (last error) {
			for _, last = range f.All(ctx) {
				continue
			}
			return last
		},
		"Chan": func(ctx context.Context, f flux.Flux[int]) error {
			values, wait := f.Chan(ctx)
			for range values {
				continue
			}
			return wait()
		},
	}
}

func TestEveryTerminal(t *testing.T) {
	for name, run := range everyTerminal() {
		t.Run(name+"/returns the error", func(t *testing.T) { assert.Same(t, errBroken, run(t.Context(), thenBroken())) })
		t.Run(name+"/returns the cause of the context", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errBroken)
				defer cancel()
				cancelled := false
				assert.Same(t, errBroken, run(ctx, operators.DoOnCancel[int](func() { cancelled = true })(flux.Never[int]())))
				synctest.Wait()
				assert.True(t, cancelled)
			})
		})
		t.Run(name+"/starts nothing once the context has ended", func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			started := operators.DoOnSubscribe[int](func() { t.Error("subscribed") })(flux.Just(1))
			require.ErrorIs(t, run(ctx, started), context.Canceled)
		})
		if name == "Chan" { // Channels are outside virtual time.
			continue
		}
		t.Run(name+"/drives virtual time, and says when it is stuck", func(t *testing.T) {
			virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
				require.NoError(t, run(ctx, flux.Delay(time.Hour)))
				assert.Equal(t, time.Hour, vt.Elapsed())
				require.ErrorIs(t, run(ctx, flux.Never[int]()), virtualtime.ErrStuck)
			})
		})
	}
}

func TestCollectKeepsWhatCameBeforeAnError(t *testing.T) {
	got, err := thenBroken(1, 2).Collect(t.Context())
	assert.Equal(t, []int{1, 2}, got)
	require.ErrorIs(t, err, errBroken)
}

func TestForEachStopsAtAnErrorOrPanic(t *testing.T) {
	for _, fail := range []func() error{func() error { return errBroken }, func() error { panic(errBroken) }} {
		var m meter
		err := m.source().ForEach(t.Context(), func(v int) error {
			if v == 2 {
				return fail()
			}
			return nil
		})
		require.ErrorIs(t, err, errBroken)
		assert.Equal(t, meter{read: 3, cancelled: true}, m)
	}
}

func TestForEachOutlastsItsLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		calls := 0
		err := operators.PublishOn[int](scheduler.NewBounded(1))(flux.Range(0, 5)).ForEach(ctx, func(int) error {
			time.Sleep(time.Minute)
			calls++
			return nil
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 1, calls)
	})
}

func TestBlockFirstAndLast(t *testing.T) {
	var m meter
	first, err := operators.Skip[int](4)(m.source()).BlockFirst(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 4, first)
	assert.Equal(t, meter{read: 5, cancelled: true}, m)

	last, err := flux.Just(1, 2, 3).BlockLast(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 3, last)

	last, err = thenBroken(1).BlockLast(t.Context())
	require.ErrorIs(t, err, errBroken)
	assert.Zero(t, last)

	var zero flux.Flux[int]
	_, err = zero.BlockFirst(t.Context())
	require.ErrorIs(t, err, flux.ErrEmpty)
	_, err = zero.BlockLast(t.Context())
	require.ErrorIs(t, err, flux.ErrEmpty)
}

func TestAllYieldsAnErrorOnceAndLast(t *testing.T) {
	all := thenBroken(1, 2).All(t.Context())
	for range 2 {
		var got []any
		for v, err := range all {
			got = append(got, v, err)
		}
		assert.Equal(t, []any{1, nil, 2, nil, 0, errBroken}, got)
	}
}

func TestLeavingAllCancels(t *testing.T) {
	var broke, panicked meter
	for v, err := range broke.source().All(t.Context()) {
		require.NoError(t, err)
		if v == 2 {
			break
		}
	}
	assert.Equal(t, meter{read: 3, cancelled: true}, broke)

	assert.PanicsWithValue(t, "body", func() {
		for _, err := range panicked.source().All(t.Context()) {
			require.NoError(t, err)
			panic("body")
		}
	})
	assert.Equal(t, meter{read: 1, cancelled: true}, panicked)
}

func TestAllPrefetchesWithinABoundAndReportsTheRest(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		ctx, discarded := contract.Discards[int](ctx)
		var m meter
		for _, err := range operators.SubscribeOn[int](scheduler.NewParallel())(m.source()).All(ctx) {
			require.NoError(t, err)
			require.NoError(t, scheduler.Sleep(ctx, time.Second))
			break
		}
		assert.Equal(t, meter{read: 256, cancelled: true}, m)
		assert.Len(t, discarded(), 255)
	})
}

func TestAllAndChanKeepOrderAcrossGoroutines(t *testing.T) {
	values, wait := operators.PublishOn[int](scheduler.NewBounded(2))(flux.Range(0, 5000)).Chan(t.Context())
	next := 0
	for v := range values {
		require.Equal(t, next, v)
		next++
	}
	require.NoError(t, wait())
	require.NoError(t, wait(), "it can be called again")
	assert.Equal(t, 5000, next)
}

func TestChanWithNoReceiverEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		ctx, discarded := contract.Discards[int](ctx)
		var m meter
		values, wait := m.source().Chan(ctx)
		assert.Equal(t, 0, <-values)
		synctest.Wait()
		cancel()
		require.ErrorIs(t, wait(), context.Canceled)
		synctest.Wait()
		_, open := <-values
		assert.False(t, open)
		assert.True(t, m.cancelled)
		assert.LessOrEqual(t, m.read, 2+256, "one received, one being sent, and the prefetch")
		unread, err := flux.Range(1, m.read-1).Collect(t.Context())
		require.NoError(t, err)
		assert.ElementsMatch(t, unread, discarded())
	})
}

func TestChanDeliversWhileItsSourceBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		values, wait := flux.Create(func(ctx context.Context, out *flux.Emitter[int]) {
			out.Next(1)
			<-ctx.Done()
		}).Chan(ctx)
		assert.Equal(t, 1, <-values)
		cancel()
		require.ErrorIs(t, wait(), context.Canceled)
	})
}
