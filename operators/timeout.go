package operators

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// A TimeoutOption changes which time counts towards a timeout. It is [EvenUnrequested]
// or [WhileIdle]; if both are given, the last applies.
type TimeoutOption interface{ counting() counting }

type counting int

const (
	whileRequested counting = iota
	always
	whileIdle
)

func (c counting) counting() counting { return c }

// EvenUnrequested also counts the time during which no value is requested, as Reactor
// does. A slow subscriber can then trip the timeout.
func EvenUnrequested() TimeoutOption { return always }

// WhileIdle counts only the time during which a group has no value queued and is
// not held: see [Grouped.Hold]. The timeout must be the first operator on the
// group's Flux. With [TimeoutOr] and an empty fallback, it frees idle keys.
func WhileIdle() TimeoutOption { return whileIdle }

// Timeout fails if a value has been requested, and limit passes with no
// signal. With 3 ticks:
//
//	source: -a-b-----c-|
//	result: -a-b--#
//
// A value that races the deadline is either delivered or discarded. If Timeout is applied
// directly to a group of [GroupBy], that value goes to a fresh group instead of being
// discarded.
//
// Demand: passed on. Time without demand does not count, unless [EvenUnrequested] is given.
//
// Termination: with the source, or with an error that matches flux.ErrTimeout,
// which cancels the source. A call that is cut short finds that error in
// [context.Cause]. A limit that is not positive has passed already.
//
// Reactor: Flux.timeout.
func Timeout[T any](limit time.Duration, opts ...TimeoutOption) flux.Operator[T, T] {
	late := lateError(limit)
	return timeoutOr(limit, late, flux.Error[T](late), opts)
}

func lateError(limit time.Duration) error {
	return fmt.Errorf("operators.Timeout: %w: no value within %v", flux.ErrTimeout, limit)
}

// TimeoutOr is [Timeout] that continues with fallback in place of failing. With 3 ticks:
//
//	source: -a-----b-|
//	other:      -x-|
//	result: -a---x-|
//
// Demand: passed on; what the source leaves unmet goes to the fallback.
//
// Termination: with the source, or with the fallback, which is not timed.
//
// Reactor: Flux.timeout with a fallback.
func TimeoutOr[T any](limit time.Duration, fallback flux.Flux[T], opts ...TimeoutOption) flux.Operator[T, T] {
	return timeoutOr(limit, lateError(limit), fallback, opts)
}

func timeoutOr[T any](limit time.Duration, late error, fallback flux.Flux[T], opts []TimeoutOption) flux.Operator[T, T] {
	cfg := &timeoutConfig[T]{limit: limit, late: late, fallback: fallback}
	for _, opt := range opts {
		cfg.counting = opt.counting()
	}
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			t := &timeout[T]{timeoutBase: timeoutBase[T]{env: env.Of(ctx), down: down}, cfg: cfg}
			if cfg.counting != whileIdle { // A group has no use for the cause.
				t.env = t.env.Catching()
			}
			t.timer.Task = t
			down.OnSubscribe(t)
			if cfg.counting != whileIdle {
				t.restart() // The timer starts first, because subscribing may block.
			}
			source.Attach(t.env, t)
		})
	}
}

type timeoutConfig[T any] struct {
	limit    time.Duration
	late     error
	fallback flux.Flux[T]
	counting counting
}

var errNotAGroup = errors.New("operators.WhileIdle: the timeout must be the first operator on a group's Flux")

type timeout[T any] struct {
	timeoutBase[T]
	cfg   *timeoutConfig[T]
	timer env.Timer
}

func (t *timeout[T]) OnSubscribe(up flux.Subscription) {
	if t.cfg.counting == whileIdle {
		group, ok := asGroup(up)
		if !ok {
			up.Cancel()
			t.OnError(errNotAGroup)
			return
		}
		t.untilIdle = true
		group.watch()
	}
	t.timeoutBase.OnSubscribe(up)
}

func (t *timeout[T]) OnNext(v T) {
	if t.untilIdle { // The group decides the race, and restarts the timer.
		t.Produced()
		t.down.OnNext(v)
	} else if t.pass(v) {
		t.restart()
	}
}

func (t *timeout[T]) restart() {
	t.Lock()
	t.passing = false
	t.armed = t.watching() && (t.cfg.counting != whileRequested || t.Unmet() > 0)
	if t.armed {
		t.env.After(&t.timer, t.cfg.limit)
	}
	t.Unlock()
}

func (t *timeout[T]) Request(n int64) {
	t.Lock()
	if t.cfg.counting == whileRequested && t.watching() && !t.passing && t.Unmet() == 0 {
		t.armed = true
		t.env.After(&t.timer, t.cfg.limit)
	}
	t.requestAndUnlock(n)
}

func (t *timeout[T]) Run() { t.env.Run(t.expire) }

func (t *timeout[T]) expire() {
	t.Lock()
	if !t.armed || t.env.Timers.Pending(&t.timer) {
		t.Unlock()
		return
	}
	t.expireAndUnlock(t.cfg.late, t.cfg.fallback)
}

func (t *timeout[T]) OnComplete() { t.OnError(nil) }

func (t *timeout[T]) OnError(err error) {
	first := t.conclude()
	t.env.Timers.Stop(&t.timer)
	t.finish(first, err)
}

func (t *timeout[T]) Cancel() {
	t.Arbiter.Cancel()
	t.env.Timers.Stop(&t.timer)
}

// TimeoutWhen is [Timeout] with a Flux for each deadline: first for the first
// value, and next(v) for what follows v. A deadline passes when its Flux first
// emits or completes.
//
//	source:  --a---b------c-|
//	first:   ----x
//	next(a):   ------x
//	next(b):       ---x
//	result:  --a---b--#
//
// Demand: passed on. A deadline runs whether or not a value is requested.
//
// Termination: as Timeout, or with the error of the current deadline.
//
// Reactor: Flux.timeout with publishers.
func TimeoutWhen[T, U any](first flux.Flux[U], next func(T) flux.Flux[U]) flux.Operator[T, T] {
	check.NotNil("operators.TimeoutWhen", "next", next != nil)
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			t := &timeoutWhen[T, U]{timeoutBase: timeoutBase[T]{env: env.Of(ctx).Catching(), down: down}, next: next}
			down.OnSubscribe(t)
			t.await(first)
			source.Attach(t.env, t)
		})
	}
}

type timeoutWhen[T, U any] struct {
	timeoutBase[T]
	next     func(T) flux.Flux[U]
	deadline *stream.Trigger[U]
}

var errDeadline = fmt.Errorf("operators.TimeoutWhen: %w: no value before the deadline", flux.ErrTimeout)

func (t *timeoutWhen[T, U]) await(signal flux.Flux[U]) {
	var deadline *stream.Trigger[U]
	deadline = stream.NewTrigger[U](t.env, func(_ bool, err error) {
		if err == nil {
			err = errDeadline
		}
		t.Lock()
		if t.deadline != deadline {
			t.Unlock()
			t.env.DropError(err)
			return
		}
		t.expireAndUnlock(err, flux.Error[T](err))
	})
	t.Lock()
	watching := t.watching()
	t.deadline = deadline
	t.Unlock()
	if watching {
		signal.Attach(t.env.Inner(), deadline)
	}
}

func (t *timeoutWhen[T, U]) disarm() {
	t.Lock()
	deadline := t.deadline
	t.deadline = nil
	t.Unlock()
	if deadline != nil {
		deadline.Cancel()
	}
}

func (t *timeoutWhen[T, U]) OnNext(v T) {
	t.disarm()
	if t.pass(v) {
		t.await(flux.Defer(func(context.Context) flux.Flux[U] { return t.next(v) }))
	}
}

func (t *timeoutWhen[T, U]) OnComplete() { t.OnError(nil) }

func (t *timeoutWhen[T, U]) OnError(err error) {
	first := t.conclude()
	t.disarm()
	t.finish(first, err)
}

func (t *timeoutWhen[T, U]) Cancel() {
	defer t.disarm() // It is deferred because the cancel may run a hook that calls Goexit.
	t.Arbiter.Cancel()
}
