package sink_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

var errProducer = errors.New("the producer failed")

// eachKind runs test in a bubble for each kind of sink.
func eachKind(t *testing.T, buffer int, test func(*testing.T, *sink.Sink[int])) {
	t.Helper()
	for name, s := range map[string]*sink.Sink[int]{
		"multicast": sink.NewMulticast[int](buffer), "unicast": sink.NewUnicast[int](buffer), "replay": sink.NewReplay[int](2, buffer),
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, s) }) })
	}
}

func emitAll(t *testing.T, s *sink.Sink[int], values ...int) {
	t.Helper()
	for _, v := range values {
		require.NoError(t, s.TryEmit(v))
	}
}

func TestFullBufferRefusesAndTheFirstEndingFollowsIt(t *testing.T) {
	eachKind(t, 2, func(t *testing.T, s *sink.Sink[int]) {
		r := contract.Record(t.Context(), s.Flux(), 1)
		emitAll(t, s, 1, 2, 3)
		require.ErrorIs(t, s.TryEmit(4), sink.ErrFull)
		s.Fail(errProducer)
		s.Complete()
		require.ErrorIs(t, s.TryEmit(5), sink.ErrClosed)
		require.ErrorIs(t, s.Emit(t.Context(), 6), sink.ErrClosed)
		assert.Equal(t, "1@0", r.Timeline())
		r.Request(2)
		assert.Equal(t, "1@0 2@0 3@0 #@0", r.Timeline())
		assert.Same(t, errProducer, r.Err())
	})
}

func TestWaitingEmit(t *testing.T) {
	for name, tc := range map[string]struct {
		free func(*sink.Sink[int], flux.Subscription, context.CancelCauseFunc)
		err  error
		want []int
	}{
		"gets room":          {func(_ *sink.Sink[int], up flux.Subscription, _ context.CancelCauseFunc) { up.Request(1) }, nil, []int{1, 2}},
		"sees the sink end":  {func(s *sink.Sink[int], _ flux.Subscription, _ context.CancelCauseFunc) { s.Complete() }, sink.ErrClosed, []int{1}},
		"sees a context end": {func(_ *sink.Sink[int], _ flux.Subscription, stop context.CancelCauseFunc) { stop(errProducer) }, errProducer, []int{1}},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, 1, func(t *testing.T, s *sink.Sink[int]) {
				ctx, stop := context.WithCancelCause(t.Context())
				defer stop(nil)
				r := contract.Record(t.Context(), s.Flux(), 0)
				emitAll(t, s, 1)
				result := make(chan error, 1)
				go func() { result <- s.Emit(ctx, 2) }()
				synctest.Wait()
				require.Empty(t, result)
				tc.free(s, r, stop)
				require.ErrorIs(t, <-result, tc.err)
				r.Request(5)
				assert.Equal(t, tc.want, r.Values())
			})
		})
	}
}

func TestEmitWaitsInVirtualTime(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		s := sink.NewUnicast[int](1)
		r := contract.Record(ctx, operators.DelayElements[int](time.Second)(s.Flux()), 2)
		for v := range 4 {
			require.NoError(t, s.Emit(ctx, v))
		}
		assert.Equal(t, 2*time.Second, vt.Elapsed())
		require.ErrorIs(t, s.Emit(ctx, 4), virtualtime.ErrStuck)
		r.Cancel()
	})
}

func TestSubscriberMayEmitFromItsCallback(t *testing.T) {
	eachKind(t, 1, func(t *testing.T, s *sink.Sink[int]) {
		const last = 10_000
		next, inside := 0, false
		r := contract.Record(t.Context(), operators.DoOnNext(func(v int) {
			require.False(t, inside, "the callback was re-entered")
			require.Equal(t, next, v)
			next, inside = v+1, true
			if v == last {
				s.Complete()
			} else {
				emitAll(t, s, next)
			}
			inside = false
		})(s.Flux()), flux.Unbounded)
		emitAll(t, s, 0)
		assert.True(t, r.Completed())
		assert.Equal(t, last+1, next)
	})
}

func TestPitfallConcurrentProducers(t *testing.T) {
	const producers = 8
	run := func(each int, emit func(context.Context, *sink.Sink[int], int) error) func(*testing.T, *sink.Sink[int]) {
		return func(t *testing.T, s *sink.Sink[int]) {
			t.Helper()
			var next [producers]int // Unguarded, so that the race detector sees an overlap.
			r := contract.Record(t.Context(), operators.Filter(func(v int) bool {
				next[v/each]++
				return v%each+1 != next[v/each]
			})(s.Flux()), flux.Unbounded)
			var running sync.WaitGroup
			for p := range producers {
				running.Go(func() {
					for i := range each {
						if err := emit(t.Context(), s, p*each+i); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
			s.Complete()
			assert.Equal(t, "|@0", r.Timeline(), "any value here came out of order")
			for _, arrived := range next {
				assert.Equal(t, each, arrived)
			}
		}
	}
	eachKind(t, producers*10_000, run(10_000, func(_ context.Context, s *sink.Sink[int], v int) error { return s.TryEmit(v) }))
	eachKind(t, 2, run(1000, func(ctx context.Context, s *sink.Sink[int], v int) error { return s.Emit(ctx, v) }))
}

func TestEveryWaitingEmitterIsWokenInTheEnd(t *testing.T) {
	const emitters = 20
	eachKind(t, 1, func(t *testing.T, s *sink.Sink[int]) {
		r := contract.Record(t.Context(), s.Flux(), 0)
		for v := range emitters {
			go func() { _ = s.Emit(t.Context(), v) }()
			synctest.Wait()
		}
		r.Request(flux.Unbounded)
		synctest.Wait()
		assert.Len(t, r.Values(), emitters)
		r.Cancel()
	})
}

// A waitCounter counts the waits that begin under it, as each asks for Done.
type waitCounter struct {
	context.Context
	waits *atomic.Int32
}

func (w waitCounter) Done() <-chan struct{} {
	w.waits.Add(1)
	return w.Context.Done()
}

func TestOneEmitterIsWokenForEachPlace(t *testing.T) {
	const emitters = 100
	eachKind(t, 1, func(t *testing.T, s *sink.Sink[int]) {
		r := contract.Record(t.Context(), s.Flux(), 0)
		var waits atomic.Int32
		var want []int
		for v := range emitters {
			go func() { assert.NoError(t, s.Emit(waitCounter{t.Context(), &waits}, v)) }()
			synctest.Wait()
			want = append(want, v)
		}
		for range emitters {
			r.Request(1)
			synctest.Wait()
		}
		assert.Equal(t, want, r.Values(), "they go in the order that they came")
		assert.EqualValues(t, emitters-1, waits.Load(), "none is woken only to wait again")
		r.Cancel()
	})
}

func TestEmitterIsNotTrappedDeliveringForOthers(t *testing.T) {
	eachKind(t, 4, func(t *testing.T, s *sink.Sink[int]) {
		const plenty = 5000
		var delivered atomic.Int32
		contract.Record(t.Context(), operators.DoOnNext(func(int) {
			delivered.Add(1)
			time.Sleep(time.Millisecond)
		})(s.Flux()), flux.Unbounded)
		var other sync.WaitGroup
		other.Go(func() {
			time.Sleep(time.Microsecond)
			for range plenty {
				assert.NoError(t, s.Emit(t.Context(), 1))
			}
		})
		require.NoError(t, s.Emit(t.Context(), 0))
		assert.Less(t, int(delivered.Load()), plenty/2)
		other.Wait()
		assert.EqualValues(t, plenty+1, delivered.Load())
	})
}

// An emitter that is handed the deliveries may be giving up at that very moment.
func TestDeliveriesSurviveEmittersThatGiveUp(t *testing.T) {
	eachKind(t, 2, func(t *testing.T, s *sink.Sink[int]) {
		r := contract.Record(t.Context(), operators.DoOnNext(func(int) { time.Sleep(time.Millisecond) })(s.Flux()), flux.Unbounded)
		var accepted atomic.Int32
		var running sync.WaitGroup
		for range 4 {
			running.Go(func() {
				for range 1500 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
					if s.Emit(ctx, 0) == nil {
						accepted.Add(1)
					}
					cancel()
				}
			})
		}
		running.Wait()
		assert.Len(t, r.Values(), int(accepted.Load()))
	})
}

func TestMulticast(t *testing.T) { synctest.Test(t, testMulticast) }

func testMulticast(t *testing.T) {
	s := sink.NewMulticast[int](4)
	emitAll(t, s, 1)
	fast := contract.Record(t.Context(), s.Flux(), flux.Unbounded)
	slow := contract.Record(t.Context(), s.Flux(), 1)
	emitAll(t, s, 2, 3)
	assert.Equal(t, []int{1, 2}, fast.Values(), "the slowest sets the pace")
	slow.Cancel()
	synctest.Wait() // One that leaves does not serve the others itself.
	assert.Equal(t, []int{1, 2, 3}, fast.Values())
	assert.Equal(t, []int{2}, slow.Values())

	fast.Cancel()
	emitAll(t, s, 4)
	s.Fail(errProducer)
	for _, want := range [][]int{{4}, nil} {
		got, err := s.Flux().Collect(t.Context())
		assert.Equal(t, want, got)
		require.ErrorIs(t, err, errProducer)
	}
}

func TestUnicast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, discarded := contract.Discards[int](t.Context())
		s := sink.NewUnicast[int](2)
		emitAll(t, s, 1, 2)
		only := contract.Record(ctx, s.Flux(), 1)
		require.ErrorContains(t, contract.Record(ctx, s.Flux(), 1).Err(), "only one subscriber")
		emitAll(t, s, 3)
		time.AfterFunc(time.Second, only.Cancel)
		require.ErrorIs(t, s.Emit(ctx, 4), sink.ErrClosed)
		synctest.Wait()
		assert.Equal(t, []int{1}, only.Values())
		assert.Equal(t, []int{2, 3}, discarded())
	})
}

func TestReplay(t *testing.T) { synctest.Test(t, testReplay) }

func testReplay(t *testing.T) {
	s := sink.NewReplay[int](2, 1)
	emitAll(t, s, 1, 2, 3, 4)
	early := contract.Record(t.Context(), s.Flux(), flux.Unbounded)
	behind := contract.Record(t.Context(), s.Flux(), 1)
	emitAll(t, s, 5)
	assert.Equal(t, []int{3, 4}, early.Values(), "one that has not caught up holds the others back")
	behind.Cancel()
	synctest.Wait()
	assert.Equal(t, []int{3, 4, 5}, early.Values())

	s.Fail(errProducer)
	got, err := s.Flux().Collect(t.Context())
	assert.Equal(t, []int{4, 5}, got)
	require.ErrorIs(t, err, errProducer)
}

func TestJoiningDuringEmissionLeavesNoGapOrRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const values = 300
		s := sink.NewReplay[int](values, 2)
		want, err := flux.Range(0, values).Collect(t.Context())
		require.NoError(t, err)
		var running sync.WaitGroup
		for v := range values {
			if v%20 == 0 {
				running.Go(func() {
					got, err := operators.PublishOn[int](scheduler.NewBounded(1), operators.Prefetch(4))(s.Flux()).Collect(t.Context())
					assert.NoError(t, err)
					assert.Equal(t, want, got)
				})
			}
			require.NoError(t, s.Emit(t.Context(), v))
		}
		s.Complete()
		running.Wait()
	})
}

func TestBadArgumentsPanic(t *testing.T) {
	assert.PanicsWithValue(t, "sink.NewBroadcast: history must not be negative, got -1", func() { sink.NewBroadcast[int](-1, 1) })
	assert.PanicsWithValue(t, "sink.NewBroadcast: buffer must be positive, got 0", func() { sink.NewBroadcast[int](0, 0) })
	assert.PanicsWithValue(t, "sink.NewBroadcast: history must not exceed buffer, got 3 and 2", func() { sink.NewBroadcast[int](3, 2) })
	for want, build := range map[string]func(){
		"sink.NewMulticast: buffer must be positive, got 0": func() { sink.NewMulticast[int](0) },
		"sink.NewUnicast: buffer must be positive, got -1":  func() { sink.NewUnicast[int](-1) },
		"sink.NewReplay: history must be positive, got 0":   func() { sink.NewReplay[int](0, 1) },
		"sink.NewReplay: buffer must be positive, got 0":    func() { sink.NewReplay[int](1, 0) },
		"sink.Sink.Fail: err must not be nil":               func() { sink.NewUnicast[int](1).Fail(nil) },
	} {
		assert.PanicsWithValue(t, want, build)
	}
}
