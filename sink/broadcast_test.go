package sink_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

func TestBroadcastLetsAStalledSubscriberLoseItsOldest(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		s := sink.NewBroadcast[int](1, 2)
		hooked, discarded := contract.Discards[int](ctx)
		stalled, fast := contract.Record(hooked, s.Flux(), 0), contract.Record(ctx, s.Flux(), flux.Unbounded)
		for v := range 5 {
			require.NoError(t, s.Emit(ctx, v))
			vt.Advance(0)
		}
		latest, err := s.Flux().BlockFirst(ctx)
		require.NoError(t, err)
		assert.Equal(t, 4, latest)

		failure := errors.New("feed lost")
		s.Fail(failure)
		assert.ErrorIs(t, s.TryEmit(5), sink.ErrClosed)
		stalled.Request(1)
		vt.Advance(0)
		stalled.Cancel()
		assert.Equal(t, "0@0 1@0 2@0 3@0 4@0 #@0", fast.Timeline())
		assert.Equal(t, "3@0", stalled.Timeline())
		assert.Equal(t, []int{0, 1, 2, 4}, discarded())

		values, err := s.Flux().Collect(ctx)
		assert.Equal(t, []int{4}, values)
		assert.ErrorIs(t, err, failure)
	})
}

func TestBroadcastIsNotHeldUpByASubscriberThatBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := sink.NewBroadcast[int](0, 2), time.Now()
		sleeping := operators.DoOnNext(func(int) { time.Sleep(time.Second) })
		slow, fast := contract.Record(t.Context(), sleeping(s.Flux()), flux.Unbounded), contract.Record(t.Context(), s.Flux(), flux.Unbounded)
		for v := range 5 {
			require.NoError(t, s.TryEmit(v))
			synctest.Wait()
		}
		s.Complete()
		assert.Zero(t, time.Since(start))
		time.Sleep(time.Minute)
		assert.Equal(t, "0@1000 3@2000 4@3000 |@3000", slow.Timeline())
		assert.Equal(t, "0@0 1@0 2@0 3@0 4@0 |@0", fast.Timeline())
	})
}

func TestBroadcastGivesEveryoneOneOrderWithNoGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const emitters, each = 4, 200
		s := sink.NewBroadcast[int](emitters*each, emitters*each)
		readers := make([]*contract.Recorder[int], emitters)
		var all sync.WaitGroup
		for e := range emitters {
			all.Go(func() {
				for v := range each {
					if assert.NoError(t, s.TryEmit(e*each+v)); v == each/2 {
						readers[e] = contract.Record(t.Context(), s.Flux(), flux.Unbounded)
					}
				}
			})
		}
		all.Wait()
		s.Complete()
		synctest.Wait()
		assert.Len(t, readers[0].Values(), emitters*each)
		for _, r := range readers[1:] {
			assert.Equal(t, readers[0].Values(), r.Values())
		}
	})
}

func TestOneIsNotHeldUpByAStalledSubscriber(t *testing.T) {
	ctx, discarded := contract.Discards[int](t.Context())
	s := sink.NewOne[int]()
	stalled, waiting := contract.Record(ctx, s.Flux(), 0), contract.Record(ctx, s.Flux(), 1)
	require.NoError(t, s.Emit(ctx, 7))
	s.Fail(errors.New("too late"))
	stalled.Cancel()
	for _, r := range []*contract.Recorder[int]{waiting, contract.Record(ctx, s.Flux(), 1)} {
		assert.Equal(t, []int{7}, r.Values())
		assert.True(t, r.Completed())
	}
	assert.Empty(t, discarded(), "the value is still there for others")
}

func TestReplayKeepsValuesFromANewcomerWhileASubscriberIsStalled(t *testing.T) {
	s := sink.NewReplay[int](1, 16)
	stalled := contract.Record(t.Context(), s.Flux(), 1)
	defer stalled.Cancel()
	emitAll(t, s, 1, 2, 3)
	first, err := s.Flux().BlockFirst(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, first)
}

// BenchmarkJoinAndLeave should take the same time for each subscriber at both sizes. A
// value is waiting for the last to join, which is the worst case for a shared queue.
func BenchmarkJoinAndLeave(b *testing.B) {
	for name, newSink := range map[string]func() *sink.Sink[int]{
		"multicast": func() *sink.Sink[int] { return sink.NewMulticast[int](1) },
		"broadcast": func() *sink.Sink[int] { return sink.NewBroadcast[int](0, 1) },
	} {
		for _, n := range []int{2_000, 20_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					s, subscribers := newSink(), make([]*contract.Recorder[int], n)
					for i := range subscribers {
						subscribers[i] = contract.Record(context.Background(), s.Flux(), int64(min(1, n-1-i)))
					}
					require.NoError(b, s.TryEmit(0))
					for _, r := range subscribers {
						r.Cancel()
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/subscriber")
			})
		}
	}
}
