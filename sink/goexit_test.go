package sink_test

import (
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
)

func exiting(s *sink.Sink[int]) flux.Flux[int] {
	return s.Flux().Transform(operators.DoOnNext(func(int) { runtime.Goexit() }))
}

func TestGoexitClosesASinkWithOneQueue(t *testing.T) {
	for name, s := range map[string]*sink.Sink[int]{
		"unicast": sink.NewUnicast[int](1), "multicast": sink.NewMulticast[int](1), "replay": sink.NewReplay[int](1, 1),
	} {
		synctest.Test(t, func(t *testing.T) {
			culprit, other := contract.Record(t.Context(), exiting(s), 0), contract.Record(t.Context(), s.Flux(), flux.Unbounded)
			require.NoError(t, s.TryEmit(1))
			waiters := make(chan error, 2)
			for range cap(waiters) {
				go func() { waiters <- s.Emit(t.Context(), 2) }()
			}
			synctest.Wait()
			go culprit.Request(1)
			synctest.Wait()

			assert.Len(t, waiters, cap(waiters), name)
			assert.ErrorIs(t, s.TryEmit(3), sink.ErrClosed, name)
			assert.ErrorIs(t, culprit.Err(), env.ErrGoexit, name)
			if name != "unicast" {
				assert.ErrorIs(t, other.Err(), env.ErrGoexit, name)
				assert.ErrorIs(t, contract.Record(t.Context(), s.Flux(), flux.Unbounded).Err(), env.ErrGoexit, name)
			}
		})
	}
}

func TestGoexitOnCompletionLeavesNoSubscriberWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sink.NewMulticast[int](1)
		culprit := contract.Record(t.Context(), s.Flux().Transform(operators.DoOnComplete[int](runtime.Goexit)), 1)
		other := contract.Record(t.Context(), s.Flux(), 1)
		go s.Complete()
		synctest.Wait()
		assert.ErrorIs(t, culprit.Err(), env.ErrGoexit)
		assert.ErrorIs(t, other.Err(), env.ErrGoexit)
	})
}

func TestGoexitFailsOnlyASubscriberWithItsOwnQueue(t *testing.T) {
	for name, s := range map[string]*sink.Sink[int]{"one": sink.NewOne[int](), "broadcast": sink.NewBroadcast[int](0, 1)} {
		synctest.Test(t, func(t *testing.T) {
			culprit, other := contract.Record(t.Context(), exiting(s), 1), contract.Record(t.Context(), s.Flux(), 1)
			go func() { _ = s.TryEmit(1) }()
			synctest.Wait()
			s.Complete()
			synctest.Wait()
			assert.ErrorIs(t, culprit.Err(), env.ErrGoexit, name)
			assert.Equal(t, "1@0 |@0", other.Timeline(), name)
		})
	}
}
