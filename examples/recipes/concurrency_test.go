package main

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// The recordings run in virtual time. These tests run the recipes that have state on the
// real clock, with sources that block on goroutines of their own.

const many = 2000

func counting(runs *atomic.Int32) flux.Flux[int] {
	return flux.Generate(func(_ context.Context, emit func(int) error) error {
		runs.Add(1)
		for i := range many {
			if err := emit(i); err != nil {
				return err
			}
		}
		return nil
	})
}

func assertAllValues(t *testing.T, f flux.Flux[int]) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	values, err := f.Collect(ctx)
	assert.NoError(t, err)
	assert.Len(t, values, many)
	assert.True(t, slices.IsSorted(values))
}

func TestSubscribersThatComeTogetherMissNothing(t *testing.T) {
	var runs atomic.Int32
	for _, shared := range []flux.Flux[int]{refCount(counting(&runs), 4), autoConnect(t.Context(), counting(&runs), 4)} {
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() { assertAllValues(t, shared) })
		}
		readers.Wait()
	}
	assert.EqualValues(t, 2, runs.Load())
}

func TestWindowEveryLosesNothingBetweenWindows(t *testing.T) {
	windows := windowEvery(counting(new(atomic.Int32)), 200*time.Microsecond)
	assertAllValues(t, flux.Pipe(windows, operators.ConcatMap(func(window flux.Flux[int]) flux.Flux[int] { return window })))
}

func TestSwitchOnFirstKeepsTheValuesDuringACall(t *testing.T) {
	assertAllValues(t, switchOnFirst(counting(new(atomic.Int32)), func(_ *int, all flux.Flux[int]) flux.Flux[int] {
		return delaySubscription(all, fromRunnable(func(context.Context) error { return nil }))
	}))
}

func TestFlatMapDelayErrorKeepsEveryValueAndError(t *testing.T) {
	source := flux.Concat(counting(new(atomic.Int32)), flux.Error[int](flux.ErrTimeout))
	values, err := flatMapDelayError(source, func(v int) flux.Flux[int] {
		return flux.Go(func(context.Context) (int, error) {
			if v%2 == 0 {
				return 0, errDown
			}
			return v, nil
		})
	}, operators.Concurrency(math.MaxInt)).Collect(t.Context())
	assert.Len(t, values, many/2)
	require.ErrorIs(t, err, flux.ErrTimeout)
	require.ErrorIs(t, err, errDown)
}
