package flux_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	"github.com/sluice/sluice/operators"
)

// journal is a Subscriber and a Subscription that lists its calls, and panics in one.
type journal struct {
	calls   []string
	panicIn string
	err     error
}

func (j *journal) note(call string) {
	if j.calls = append(j.calls, call); call == j.panicIn {
		panic(call)
	}
}

func (j *journal) OnSubscribe(up flux.Subscription) {
	j.note("OnSubscribe")
	up.Request(flux.Unbounded)
}
func (j *journal) OnNext(int)        { j.note("OnNext") }
func (j *journal) OnError(err error) { j.err = err; j.note("OnError") }
func (j *journal) OnComplete()       { j.note("OnComplete") }
func (j *journal) Request(int64)     { j.note("Request") }
func (j *journal) Cancel()           { j.note("Cancel") }

func captureLog(t *testing.T) *bytes.Buffer {
	t.Helper()
	var logged bytes.Buffer
	contract.SetLogger(t, slog.NewTextHandler(&logged, nil))
	return &logged
}

func TestSubscribeShieldsFromAFaultySource(t *testing.T) {
	t.Run("Rule1.7/SignalsAfterTheEnding", func(t *testing.T) {
		ctx, discarded := contract.Discards[int](t.Context())
		var down journal
		flux.New(func(_ context.Context, s flux.Subscriber[int]) {
			s.OnSubscribe(&journal{})
			s.OnComplete()
			s.OnNext(1)
			s.OnError(errBroken)
		}).Subscribe(ctx, &down)
		assert.Equal(t, []string{"OnSubscribe", "OnComplete"}, down.calls)
		assert.Equal(t, []int{1}, discarded())
	})
	t.Run("Rule2.5/SecondSubscriptionIsCancelled", func(t *testing.T) {
		var first, second journal
		contract.Record(t.Context(), flux.New(func(_ context.Context, s flux.Subscriber[int]) {
			s.OnSubscribe(&first)
			s.OnSubscribe(&second)
		}), 1).Cancel()
		assert.Equal(t, []string{"Request", "Cancel"}, first.calls)
		assert.Equal(t, []string{"Cancel"}, second.calls)
	})
}

func TestSubscriberPanics(t *testing.T) {
	logged := captureLog(t)
	var m meter
	early := journal{panicIn: "OnSubscribe"}
	m.source().Subscribe(t.Context(), &early)
	assert.Equal(t, []string{"OnSubscribe", "OnError"}, early.calls)
	require.ErrorAs(t, early.err, new(*flux.PanicError))
	assert.Zero(t, m.read)

	flux.Just(1).Subscribe(t.Context(), &journal{panicIn: "OnComplete"})
	assert.Contains(t, logged.String(), "panic: OnComplete")
	thenBroken().Subscribe(t.Context(), &journal{panicIn: "OnError"})
	assert.Contains(t, logged.String(), "panic: OnError")
}

func TestEndOfTheContextStopsAFastSourceAtOnce(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	last := 0
	err := flux.Range(0, 1<<30).ForEach(ctx, func(v int) error {
		if last = v; v == 3 {
			cancel(errBroken)
		}
		return nil
	})
	assert.Same(t, errBroken, err)
	assert.Equal(t, 3, last)
}

func TestEndOfTheContextCannotBeRecoveredFrom(t *testing.T) {
	for name, op := range map[string]flux.Operator[int, int]{
		"Retry": operators.Retry[int](1 << 30), "OnErrorReturn": operators.OnErrorReturn(1), "OnErrorComplete": operators.OnErrorComplete[int](),
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		got, err := op(flux.FromFunc(func(ctx context.Context) (int, error) {
			cancel(errBroken)
			return 0, ctx.Err()
		})).Collect(ctx)
		assert.Same(t, errBroken, err, name)
		assert.Empty(t, got, name)
	}
}

func TestAttachDoesNotWatchTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var down journal
	flux.Just(1).Attach(ctx, &down)
	assert.Equal(t, []string{"OnSubscribe", "OnNext", "OnComplete"}, down.calls)
}

func TestDiscardHooksAddUpByTypeAndSurviveAPanic(t *testing.T) {
	logged := captureLog(t)
	ctx, numbers := contract.Discards[int](t.Context())
	ctx, texts := contract.Discards[string](ctx)
	ctx = flux.WithDiscard(ctx, func(int) { panic("hook") })
	flux.Discard(ctx, 1)
	flux.Discard(ctx, "a")
	flux.Discard(ctx, 2.5)
	assert.Equal(t, []int{1}, numbers())
	assert.Equal(t, []string{"a"}, texts())
	assert.Contains(t, logged.String(), "panic: hook")
}

func TestErrorsMatch(t *testing.T) {
	wrapped := fmt.Errorf("stage: %w", flux.ErrTimeout)
	require.ErrorIs(t, wrapped, flux.ErrTimeout)
	require.ErrorIs(t, wrapped, context.DeadlineExceeded)
	require.NotErrorIs(t, context.DeadlineExceeded, flux.ErrTimeout)
	assert.True(t, os.IsTimeout(flux.ErrTimeout))

	_, err := flux.Defer(func(context.Context) flux.Flux[int] { panic(&os.PathError{Op: "open", Err: errBroken}) }).Collect(t.Context())
	require.ErrorIs(t, err, errBroken)
	require.ErrorAs(t, err, new(*os.PathError))
	panicked, ok := errors.AsType[*flux.PanicError](err)
	require.True(t, ok)
	assert.Contains(t, string(panicked.Stack), "TestErrorsMatch")

	plain := &flux.PanicError{Value: 7}
	require.EqualError(t, plain, "panic: 7")
	require.NoError(t, errors.Unwrap(plain))
}

func TestPipesAndTransformApplyStepsInOrder(t *testing.T) {
	s := func(n int) func(string) string { return func(v string) string { return v + strconv.Itoa(n) } }
	for i, got := range []string{
		flux.Pipe("", s(1)),
		flux.Pipe2("", s(1), s(2)),
		flux.Pipe3("", s(1), s(2), s(3)),
		flux.Pipe4("", s(1), s(2), s(3), s(4)),
		flux.Pipe5("", s(1), s(2), s(3), s(4), s(5)),
		flux.Pipe6("", s(1), s(2), s(3), s(4), s(5), s(6)),
		flux.Pipe7("", s(1), s(2), s(3), s(4), s(5), s(6), s(7)),
		flux.Pipe8("", s(1), s(2), s(3), s(4), s(5), s(6), s(7), s(8)),
		flux.Pipe9("", s(1), s(2), s(3), s(4), s(5), s(6), s(7), s(8), s(9)),
	} {
		assert.Equal(t, "123456789"[:i+1], got)
	}
	got, err := flux.Just("").Transform(operators.Map(s(1)), operators.Map(s(2))).BlockLast(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "12", got)
}
