package scheduler_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/scheduler"
)

// A timeline notes when things happened, in milliseconds.
type timeline struct {
	start time.Time
	mu    sync.Mutex
	at    map[string]int64
}

func newTimeline() *timeline { return &timeline{start: time.Now(), at: map[string]int64{}} }

func (l *timeline) note(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.at[name] = time.Since(l.start).Milliseconds()
}

func (l *timeline) expect(t *testing.T, want map[string]int64) {
	t.Helper()
	time.Sleep(time.Hour)
	l.mu.Lock()
	defer l.mu.Unlock()
	assert.Equal(t, want, l.at)
}

type taskFunc func()

func (f taskFunc) Run() { f() }

type orderlyFunc struct{ taskFunc }

func (orderlyFunc) NeverBlocks() bool { return true }

func TestACallThatBlocksDelaysNoOtherTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipeline, l := env.NewPipeline(t.Context()), newTimeline()
		scheduler.AfterFunc(pipeline, 10*time.Millisecond, func(context.Context) { time.Sleep(time.Second) })
		scheduler.AfterFunc(pipeline, 20*time.Millisecond, func(context.Context) { l.note("call") })
		stopped := scheduler.AfterFunc(pipeline, 20*time.Millisecond, func(context.Context) { l.note("stopped") })
		pipeline.After(&env.Timer{Task: taskFunc(func() { l.note("operator") })}, 30*time.Millisecond)

		time.Sleep(15 * time.Millisecond)
		assert.True(t, stopped.Stop())
		l.expect(t, map[string]int64{"operator": 30, "call": 20})
	})
}

func TestOtherCallsRunWhileOneSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipeline, l := env.NewPipeline(t.Context()), newTimeline()
		scheduler.AfterFunc(pipeline, 10*time.Millisecond, func(ctx context.Context) {
			assert.NoError(t, scheduler.Sleep(ctx, 50*time.Millisecond))
			l.note("woken")
		})
		scheduler.AfterFunc(pipeline, 10*time.Millisecond, func(context.Context) {
			l.note("second")
			time.Sleep(time.Second)
		})
		l.expect(t, map[string]int64{"second": 11, "woken": 60})
	})
}

func TestEachBlockedTimerCostsTheOthersAMillisecondUnlessItIsOrderly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipeline, l := env.NewPipeline(t.Context()), newTimeline()
		blocked := taskFunc(func() { time.Sleep(time.Second) })
		for _, task := range []env.Task{
			blocked, blocked, taskFunc(func() { l.note("after two") }),
			orderlyFunc{blocked}, taskFunc(func() { l.note("after an orderly one") }),
		} {
			pipeline.After(&env.Timer{Task: task}, 10*time.Millisecond)
		}
		time.Sleep(time.Hour)
		synctest.Wait()
		assert.InDelta(t, 13, l.at["after two"], 1)
		assert.Equal(t, l.at["after two"]+1000, l.at["after an orderly one"])
	})
}

func TestABurstOfTimersStartsNoGoroutineForEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipeline, before := env.NewPipeline(t.Context()), runtime.NumGoroutine()
		var most, calls atomic.Int64
		for range 10_000 {
			scheduler.AfterFunc(pipeline, time.Second, func(context.Context) {
				calls.Add(1)
				most.Store(max(most.Load(), int64(runtime.NumGoroutine())))
			})
		}
		time.Sleep(time.Hour)
		assert.EqualValues(t, 10_000, calls.Load())
		assert.Less(t, most.Load(), int64(before+10))
	})
}
