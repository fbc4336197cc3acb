package handler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
)

// These tests use real time on purpose: they are after the races between timers,
// workers and publishers, which a fake clock would line up. None asserts a speed.

const (
	stormPublishers = 8
	stormEvents     = 600 // for each publisher
	stormPartitions = 12
	patience        = time.Minute
)

// numbered is an event whose debounce key belongs to one publisher, so that the
// order of a key's events is known.
type numbered struct{ publisher, partition, n int }

func (e numbered) index() int { return e.publisher*stormEvents + e.n }

// A storm is eight publishers, failures, panics and expiry, all at once.
type storm struct {
	t        *testing.T
	h        *handler.DebouncingParallelHandler[numbered]
	switches *handler.DisablingService

	running  [stormPartitions]atomic.Int32
	handled  [stormPartitions][stormPublishers]int // unsynchronised: the race detector checks the hand-over
	accepted [stormPublishers * stormEvents]atomic.Bool
	outcomes [stormPublishers * stormEvents]atomic.Int32
	last     [stormPartitions][stormPublishers]*numbered
	stuck    chan struct{}
}

func newStorm(t *testing.T, keyed bool, change func(*handler.Properties)) *storm {
	s := &storm{t: t, switches: handler.NewDisablingService(), stuck: make(chan struct{})}
	props := handler.DefaultProperties()
	props.DebounceTime, props.PartitionTTLFactor = 50*time.Microsecond, 1
	props.RetryCount, props.Backoff = 1, 50*time.Microsecond
	props.RevisitAfter = 50 * time.Microsecond
	change(props)
	cfg := handler.Config[numbered]{
		Name:         "storm",
		PartitionKey: func(e numbered) string { return fmt.Sprint(e.partition) },
		Handle:       s.handle,
		OnOutcome: func(_ context.Context, r handler.Result[numbered]) {
			assert.True(t, s.outcomes[r.Event.index()].CompareAndSwap(0, int32(r.Outcome)), "a second outcome for %v", r.Event)
			if r.Event.n%50 == 0 {
				panic("hook")
			}
		},
		Properties: props,
		Scheduler:  scheduler.NewBounded(4),
		Logger:     slog.New(slog.DiscardHandler),
		Disabling:  s.switches,
	}
	if keyed {
		cfg.DebounceKey = func(e numbered) string { return fmt.Sprint(e.publisher) }
	}
	var err error
	s.h, err = handler.New(t.Context(), cfg)
	require.NoError(t, err)
	return s
}

func (s *storm) handle(_ context.Context, e numbered) error {
	if e.partition < 0 {
		<-s.stuck
		return nil
	}
	assert.EqualValues(s.t, 1, s.running[e.partition].Add(1), "calls overlap in partition %d", e.partition)
	defer s.running[e.partition].Add(-1)
	assert.GreaterOrEqual(s.t, e.n, s.handled[e.partition][e.publisher], "a key's events are out of order")
	s.handled[e.partition][e.publisher] = e.n
	switch rand.IntN(10) {
	case 0:
		return errBoom
	case 1:
		panic(errBoom)
	case 2:
		pause(100 * time.Microsecond)
	}
	return nil
}

func pause(d time.Duration) { _ = scheduler.Sleep(context.Background(), d) }

// publish returns once the publishers have finished or been refused.
func (s *storm) publish(meanwhile func()) {
	var wg sync.WaitGroup
	for publisher := range stormPublishers {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(uint64(publisher), 0))
			for n := 1; n < stormEvents; n++ {
				e := numbered{publisher, random.IntN(stormPartitions), n}
				if err := s.h.Emit(s.t.Context(), e); err != nil {
					assert.Equal(s.t, handler.ErrClosed, err)
					return
				}
				s.accepted[e.index()].Store(true)
				s.last[e.partition][publisher] = &e
				if random.IntN(8) == 0 {
					pause(time.Duration(random.IntN(500)) * time.Microsecond)
				}
			}
		})
	}
	wg.Go(meanwhile)
	wg.Wait()
}

func (s *storm) waitUntil(what string, met func(handler.Stats) bool) {
	s.t.Helper()
	assert.Eventually(s.t, func() bool { return met(s.h.Stats()) }, patience, ms, what)
}

func (s *storm) checkOutcomes() {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	err := s.h.Shutdown(ctx)
	require.NoError(s.t, ctx.Err())
	var counts [handler.Abandoned + 1]int64
	for i := range s.outcomes {
		outcome := s.outcomes[i].Load()
		require.Equal(s.t, s.accepted[i].Load(), outcome != 0, "event %d has an outcome if and only if it was accepted", i)
		counts[outcome]++
	}
	stats := s.h.Stats()
	assert.Zero(s.t, stats.Pending)
	assert.Equal(s.t, stats.Skipped+stats.Failed+stats.Abandoned > 0 || errors.Is(err, context.DeadlineExceeded), errors.Is(err, handler.ErrLost))
	assert.Equal(s.t, []int64{stats.Handled, stats.Superseded, stats.Skipped, stats.Failed, stats.Abandoned}, counts[handler.Handled:])
}

func (s *storm) checkLastEvents(keyed bool) {
	for _, lasts := range s.last {
		survivors := 0
		for _, e := range lasts {
			if handler.Outcome(s.outcomes[e.index()].Load()) != handler.Superseded {
				survivors++
			}
		}
		if keyed {
			assert.Equal(s.t, stormPublishers, survivors, "the last event of a key was superseded")
		} else {
			assert.Positive(s.t, survivors, "the last event of a partition was superseded")
		}
	}
}

func inStorms(t *testing.T, change func(*handler.Properties), test func(s *storm, keyed bool)) {
	for _, keyed := range []bool{false, true} {
		t.Run(fmt.Sprint("DebounceKey=", keyed), func(t *testing.T) { test(newStorm(t, keyed, change), keyed) })
	}
}

func TestGuaranteesInAStorm(t *testing.T) {
	inStorms(t, func(*handler.Properties) {}, func(s *storm, keyed bool) {
		blocker := numbered{partition: -1}
		require.NoError(s.t, s.h.TryEmit(blocker))
		s.accepted[blocker.index()].Store(true)
		s.publish(func() {})
		s.waitUntil("a blocked partition holds up no other, and idle ones are freed", func(stats handler.Stats) bool {
			return stats.Pending == 1 && stats.Partitions == 1 && stats.DebounceKeys == 1
		})
		close(s.stuck)
		s.waitUntil("the last partition is freed", func(stats handler.Stats) bool { return stats.Partitions == 0 })
		s.checkOutcomes()
		s.checkLastEvents(keyed)
	})
}

func TestGuaranteesInAStormAtTheLimits(t *testing.T) {
	inStorms(t, func(p *handler.Properties) { p.MaxPending, p.QueueCap, p.BufferSize = 24, 2, 4 }, func(s *storm, keyed bool) {
		s.publish(func() {
			for range 50 {
				assert.LessOrEqual(s.t, s.h.Stats().Pending, int64(24+4+1), "one more may be between the buffer and the gate")
				pause(ms)
			}
		})
		s.checkOutcomes()
		s.checkLastEvents(keyed)
	})
}

func TestGuaranteesInAStormWithCatchingUp(t *testing.T) {
	inStorms(t, func(p *handler.Properties) { p.CatchUpKeys = 1000 }, func(s *storm, keyed bool) {
		s.publish(func() {
			for range 30 {
				assert.NoError(s.t, s.switches.Disable("storm"))
				pause(ms)
				assert.NoError(s.t, s.switches.Enable("storm"))
				pause(ms / 4)
			}
		})
		s.waitUntil("nothing stays kept", func(stats handler.Stats) bool { return stats.Pending == 0 && stats.Partitions == 0 })
		s.checkOutcomes()
		s.checkLastEvents(keyed)
		assert.Zero(s.t, s.h.Stats().Skipped)
	})
}

func TestAStormCutShortByShutdown(t *testing.T) {
	for _, grace := range []time.Duration{0, 100 * time.Microsecond, patience} {
		inStorms(t, func(p *handler.Properties) { p.MaxPending, p.BufferSize, p.CatchUpKeys = 24, 4, 5 }, func(s *storm, _ bool) {
			s.publish(func() {
				pause(5 * ms)
				ctx, cancel := context.WithTimeout(s.t.Context(), grace)
				defer cancel()
				if err := s.h.Shutdown(ctx); !errors.Is(err, handler.ErrLost) && err != nil {
					assert.Equal(s.t, context.DeadlineExceeded, err)
				}
			})
			s.checkOutcomes()
		})
	}
}
