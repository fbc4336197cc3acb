package flux_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

// A store counts what became of its transactions.
type store struct {
	commitTime time.Duration
	refusals   int32 // how many commits fail at first

	begun, attempted, committed, rolledBack atomic.Int32
}

func (s *store) transact(work flux.Flux[int]) flux.Flux[int] {
	return flux.Transaction(
		func(context.Context) (int32, error) { return s.begun.Add(1), nil },
		func(int32) flux.Flux[int] { return work },
		func(ctx context.Context, _ int32, cause error) error {
			if cause != nil {
				s.rolledBack.Add(1)
				return nil //nolint:nilerr // The rollback has succeeded.
			}
			if err := scheduler.Sleep(ctx, s.commitTime); err != nil || s.attempted.Add(1) <= s.refusals {
				return errors.Join(err, errBroken)
			}
			s.committed.Add(1)
			return nil
		})
}

func TestWhoeverSeesAValueKnowsThatItIsCommitted(t *testing.T) {
	for name, test := range map[string]struct {
		commits int32
		build   func(quick, slow flux.Flux[int]) flux.Flux[int]
	}{
		"Zip": {2, func(quick, slow flux.Flux[int]) flux.Flux[int] {
			return flux.Zip(quick, slow, func(a, b int) int { return a + b })
		}},
		"Take":       {1, func(_, slow flux.Flux[int]) flux.Flux[int] { return ops.Take[int](1)(slow) }},
		"BlockFirst": {1, func(_, slow flux.Flux[int]) flux.Flux[int] { return slow }},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				s := &store{commitTime: time.Second}
				_, err := test.build(s.transact(c.deaf(milli)), s.transact(flux.Concat(c.deaf(milli), c.deaf(time.Minute)))).
					Transform(ops.DoOnNext(func(int) { assert.Equal(t, test.commits, s.committed.Load()) })).BlockFirst(c)
				require.NoError(t, err)
				assert.Zero(t, s.rolledBack.Load())
			})
		})
	}
}

func TestATransactionBeginsAtTheFirstRequest(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		s := &store{}
		r := contract.Record(c, s.transact(flux.Range(0, 1000)), 0)
		c.block(time.Second)
		assert.Zero(t, s.begun.Load())
		r.Request(1)
		c.block(time.Second)
		assert.EqualValues(t, 1, s.committed.Load())
		assert.Equal(t, []int{0}, r.Values())
		r.Cancel()
	})
}

func TestACommitThatFailsEmitsNothingAndCanBeRetried(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		ctx, discarded := contract.Discards[int](c)
		s := &store{commitTime: time.Second, refusals: 1}
		values, err := s.transact(flux.Just(1, 2)).Transform(ops.Retry[int](1)).Collect(ctx)
		require.NoError(t, err)
		assert.Equal(t, []int{1, 2}, values)
		assert.Equal(t, []int{1, 2}, discarded())
	})
}

func TestACancelDoesNotStopACommit(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		s := &store{commitTime: 10 * time.Second}
		_, err := s.transact(flux.Just(1)).Collect(c.deadline(time.Second))
		assert.Same(t, errDeadline, err)
		assert.EqualValues(t, 1, s.committed.Load())
	})
}

func TestRetryDoesNotRepeatACommitThatATimeoutCutInOn(t *testing.T) {
	timeout, retry := ops.Timeout[int](time.Second), ops.Retry[int](3)
	for name, op := range map[string]intOperator{
		"Retry":       flux.Compose(timeout, retry),
		"a backoff":   flux.Compose(timeout, ops.RetryWhen[int](ops.FixedDelay(3, time.Minute))),
		"two Retries": flux.Compose(timeout, retry, retry),
		"OnErrorMap":  flux.Compose(timeout, ops.OnErrorMap[int](func(error) error { return errors.New("too slow") }), retry),
		"a slow OnErrorMap": func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Defer(func(ctx context.Context) flux.Flux[int] {
				return f.Transform(timeout, ops.OnErrorMap[int](func(error) error {
					return errors.Join(scheduler.Sleep(ctx, time.Minute), errBroken)
				}), retry)
			})
		},
		"FlatMap": func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Just(1).Transform(ops.FlatMap(func(int) flux.Flux[int] { return f }), timeout, retry)
		},
		"inside Using": func(f flux.Flux[int]) flux.Flux[int] { return retry(timeout(holding(f, func() error { return nil }))) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				// With a second, the timeout and the commit end together.
				for _, commitTime := range []time.Duration{10 * time.Second, time.Second} {
					s := &store{commitTime: commitTime}
					values, err := op(s.transact(flux.Just(1))).Collect(c)
					assert.True(t, err != nil || commitTime == time.Second && len(values) == 1)
					assert.EqualValues(t, 1, s.begun.Load(), "with a commit of %v", commitTime)
					assert.EqualValues(t, 1, s.committed.Load(), "with a commit of %v", commitTime)
					c.block(2 * time.Hour)
				}
			})
		})
	}
}

func TestASharedTransactionLearnsWhyItsLastSubscriberLeft(t *testing.T) {
	for name, share := range map[string]intOperator{"Share": ops.Share[int](), "Cache": ops.Cache[int](time.Hour)} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				l := &lease{clock: c}
				_, _ = l.transact(t, flux.Never[int]()).Transform(share, ops.Timeout[int](time.Second)).Collect(c)
				require.ErrorIs(t, l.cause, flux.ErrTimeout)

				s := &store{commitTime: 10 * time.Second}
				_, err := s.transact(flux.Just(1)).Transform(share, ops.Timeout[int](time.Second), ops.Retry[int](3)).Collect(c)
				require.ErrorIs(t, err, flux.ErrTimeout)
				assert.EqualValues(t, 1, s.committed.Load())
			})
		})
	}
}

func TestRetryRepeatsATransactionThatATimeoutKeptFromCommitting(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		guard := flux.Compose(ops.Timeout[int](time.Second), ops.Retry[int](2))
		s := &store{}
		_, err := guard(s.transact(c.deaf(10 * time.Second))).Collect(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		assert.EqualValues(t, 3, s.rolledBack.Load())

		s = &store{commitTime: 10 * time.Second, refusals: 3}
		_, err = guard(s.transact(flux.Just(1))).Collect(c)
		assert.Equal(t, 3, timesIn(err, errBroken))
	})
}
