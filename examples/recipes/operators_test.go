package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

// These are the operators of docs/writing-operators.md.

// Persistent gives each attempt two seconds, and makes up to three more.
func Persistent[T any]() flux.Operator[T, T] {
	return flux.Compose(
		operators.Timeout[T](2*time.Second),
		operators.RetryWhen[T](operators.Backoff(3, time.Second)),
	)
}

// Deltas emits the difference between each value and the one before it.
func Deltas(source flux.Flux[int]) flux.Flux[int] {
	return flux.Defer(func(context.Context) flux.Flux[int] {
		previous, begun := 0, false
		return source.Transform(operators.Handle(func(v int, out *operators.SynchronousSink[int]) {
			if begun {
				out.Next(v - previous)
			}
			previous, begun = v, true
		}))
	})
}

// Heartbeat emits beat each time that the source has been silent for d.
func Heartbeat[T any](d time.Duration, beat T) flux.Operator[T, T] {
	beats := flux.Pipe2(flux.Interval(d), operators.OnBackpressureDrop[int](), operators.Map(func(int) T { return beat }))
	playLatest := operators.SwitchMap(func(f flux.Flux[T]) flux.Flux[T] { return f })
	return func(source flux.Flux[T]) flux.Flux[T] {
		return flux.Defer(func(context.Context) flux.Flux[T] {
			restarts := sink.NewUnicast[flux.Flux[T]](1)
			watched := source.Transform(
				operators.DoOnNext(func(T) { _ = restarts.TryEmit(beats) }), // If it is full, a restart is on its way.
				operators.DoOnComplete[T](restarts.Complete),
			)
			// The beats start at once, start again after each value, and give way to nothing at the end.
			schedule := flux.Concat(flux.Just(beats), restarts.Flux(), flux.Just(flux.Empty[T]()))
			return flux.Merge(playLatest(schedule), watched)
		})
	}
}

// Validate passes values on until check refuses one.
func Validate[T any](check func(T) error) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] {
		return flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
			source.Attach(ctx, &validator[T]{ctx: ctx, down: down, check: check})
		})
	}
}

type validator[T any] struct {
	ctx   context.Context
	down  flux.Subscriber[T]
	check func(T) error
	up    flux.Subscription
	done  bool
}

func (s *validator[T]) OnSubscribe(up flux.Subscription) {
	s.up = up
	s.down.OnSubscribe(up) // Requests and the cancel go straight to the source.
}

func (s *validator[T]) OnNext(v T) {
	if s.done {
		flux.Discard(s.ctx, v)
	} else if err := s.try(v); err != nil {
		flux.Discard(s.ctx, v)
		s.up.Cancel()
		s.OnError(err)
	} else {
		s.down.OnNext(v)
	}
}

func (s *validator[T]) try(v T) (err error) {
	defer flux.Recover(&err)
	return s.check(v)
}

func (s *validator[T]) OnError(err error) {
	if !s.done {
		s.done = true
		s.down.OnError(err)
	}
}

func (s *validator[T]) OnComplete() {
	if !s.done {
		s.done = true
		s.down.OnComplete()
	}
}

func TestPersistent(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		virtualtime.Verify(t, flux.Never[int]().Transform(Persistent[int]())).ExpectError(flux.ErrRetriesExhausted)
	})
}

func TestDeltas(t *testing.T) {
	assert.Equal(t, "[3 -1] <nil>", printed(t, flux.Just(1, 4, 3).Transform(Deltas)))
}

func TestHeartbeat(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		marbles := virtualtime.Marbles[string]{Tick: time.Second}
		source := marbles.Cold(t, "----a-b-------c-|").Flux()
		marbles.Expect(t, source.Transform(Heartbeat(3*time.Second, "x")), "---xa-b--x--x-c-|")
	})
}

func TestHeartbeatKeepsValuesForASlowSubscriber(t *testing.T) {
	slow := flux.Just(1, 2, 3).Transform(Heartbeat(time.Second, 0), operators.DelayElements[int](time.Minute))
	assert.Equal(t, "[1 2 3] <nil>", printed(t, slow))
}

func TestValidate(t *testing.T) {
	var discarded []int
	ctx := flux.WithDiscard(t.Context(), func(v int) { discarded = append(discarded, v) })
	values, err := flux.Just(2, 0, 1).Transform(Validate(func(v int) error { _ = 1 / v; return nil })).Collect(ctx)
	assert.Equal(t, []int{2}, values)
	assert.Equal(t, []int{0}, discarded)
	_, panicked := errors.AsType[*flux.PanicError](err)
	assert.True(t, panicked)
	assert.Equal(t, "[1] <nil>", printed(t, flux.Just(1).Transform(Validate(func(int) error { return nil }))))
}

func TestFindingAStall(t *testing.T) {
	page, err := os.ReadFile("../../docs/writing-operators.md")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		orders := flux.Range(1, 100)
		lookUpPrice := func(order int) flux.Flux[int] {
			if order == 3 {
				return flux.Never[int]()
			}
			return flux.Just(10 * order)
		}
		ctx := t.Context()

		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		_, err := orders.Transform(
			operators.Checkpoint[int]("orders"),
			operators.ConcatMap(lookUpPrice),
			operators.Checkpoint[int]("priced"),
		).Collect(ctx)

		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "priced")
		assert.Contains(t, strings.ReplaceAll(string(page), "\r\n", "\n"), err.Error(), "%s", err)
	})
}
