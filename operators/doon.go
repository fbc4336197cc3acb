package operators

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// An Ending is the way that a subscription ended.
type Ending int

// The endings.
const (
	Completed Ending = iota + 1
	Failed
	Cancelled
)

func (e Ending) String() string {
	if e < Completed || e > Cancelled {
		return "Ending(" + strconv.Itoa(int(e)) + ")"
	}
	return [...]string{Completed: "completed", Failed: "failed", Cancelled: "cancelled"}[e]
}

// DoOnNext calls fn with each value, before passing it on.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: with the source, or on a panic in fn.
//
// Reactor: Flux.doOnNext.
func DoOnNext[T any](fn func(T)) flux.Operator[T, T] {
	check.NotNil("operators.DoOnNext", "fn", fn != nil)
	return Map(func(v T) T {
		fn(v)
		return v
	})
}

// DoOnSubscribe calls fn for each subscription, just before the source is subscribed.
// A subscription travels up the pipeline, so of two such stages the lower runs first.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: with the source, or on a panic in fn.
//
// Reactor: Flux.doFirst. Flux.doOnSubscribe runs later, and the upper of two first.
func DoOnSubscribe[T any](fn func()) flux.Operator[T, T] {
	check.NotNil("operators.DoOnSubscribe", "fn", fn != nil)
	return func(source flux.Flux[T]) flux.Flux[T] {
		return flux.Defer(func(context.Context) flux.Flux[T] {
			fn()
			return source
		})
	}
}

// DoOnRequest calls fn with each request, before passing it on.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: with the source. A panic in fn is joined to what the terminal returns.
//
// Reactor: Flux.doOnRequest.
func DoOnRequest[T any](fn func(n int64)) flux.Operator[T, T] {
	check.NotNil("operators.DoOnRequest", "fn", fn != nil)
	return tapped[T](&taps{request: fn})
}

// DoOnError calls fn with the error, before passing it on.
//
//	source: -a-#
//	result: -a-#
//
// Demand: passed on.
//
// Termination: with the source. A panic in fn is joined to the error.
//
// Reactor: Flux.doOnError.
func DoOnError[T any](fn func(error)) flux.Operator[T, T] {
	check.NotNil("operators.DoOnError", "fn", fn != nil)
	return before[T](Failed, fn)
}

// DoOnComplete calls fn when the source completes, before passing that on.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: with the source. A panic in fn turns completion into an error.
//
// Reactor: Flux.doOnComplete.
func DoOnComplete[T any](fn func()) flux.Operator[T, T] {
	check.NotNil("operators.DoOnComplete", "fn", fn != nil)
	return before[T](Completed, func(error) { fn() })
}

// DoOnTerminate calls fn when the source completes or fails, before passing that on.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: with the source. A panic in fn is joined to the ending.
//
// Reactor: Flux.doOnTerminate.
func DoOnTerminate[T any](fn func()) flux.Operator[T, T] {
	check.NotNil("operators.DoOnTerminate", "fn", fn != nil)
	return tapped[T](&taps{before: func(ending Ending, _ error) {
		if ending != Cancelled {
			fn()
		}
	}})
}

// DoOnCancel calls fn if the subscription is cancelled before it ends.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: with the source. A panic in fn is joined to what the terminal returns.
//
// Reactor: Flux.doOnCancel.
func DoOnCancel[T any](fn func()) flux.Operator[T, T] {
	check.NotNil("operators.DoOnCancel", "fn", fn != nil)
	return before[T](Cancelled, func(error) { fn() })
}

// DoFinally calls fn exactly once, after the ending or the cancel has been passed on.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: with the source. A panic in fn is joined to what the terminal returns.
//
// Reactor: Flux.doFinally. For Flux.doAfterTerminate, have fn ignore [Cancelled].
func DoFinally[T any](fn func(Ending)) flux.Operator[T, T] {
	check.NotNil("operators.DoFinally", "fn", fn != nil)
	return tapped[T](&taps{after: fn})
}

type taps struct {
	request func(int64)
	before  func(Ending, error)
	after   func(Ending)
}

func before[T any](wanted Ending, fn func(error)) flux.Operator[T, T] {
	return tapped[T](&taps{before: func(ending Ending, err error) {
		if ending == wanted {
			fn(err)
		}
	}})
}

func tapped[T any](taps *taps) flux.Operator[T, T] {
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		return &tap[T]{Relay: stream.NewRelay(ctx, down), taps: taps}
	})
}

type tap[T any] struct {
	stream.Relay[T]
	taps  *taps
	ended atomic.Bool
}

func (t *tap[T]) OnSubscribe(up flux.Subscription) {
	t.Up = up
	t.Down.OnSubscribe(t)
}

func (t *tap[T]) OnNext(v T) { t.Down.OnNext(v) }

func (t *tap[T]) OnError(err error) { t.end(Failed, err) }

func (t *tap[T]) OnComplete() { t.end(Completed, nil) }

func (t *tap[T]) Request(n int64) {
	if t.taps.request != nil {
		callHook(t.Env, "DoOnRequest", func() { t.taps.request(n) })
	}
	t.Up.Request(n)
}

func (t *tap[T]) Cancel() {
	if t.ended.Swap(true) {
		t.Up.Cancel()
		return
	}
	defer t.finally(Cancelled) // These are deferred so that the cancel survives a Goexit in the hook.
	defer t.Up.Cancel()
	if t.taps.before != nil {
		callHook(t.Env, "DoOnCancel", func() { t.taps.before(Cancelled, nil) })
	}
}

func (t *tap[T]) end(ending Ending, err error) {
	if t.ended.Swap(true) {
		t.Env.DropError(err)
		return
	}
	if t.taps.before != nil {
		if panicked := try(func() { t.taps.before(ending, err) }); panicked != nil {
			err = errors.Join(panicked, err)
		}
	}
	stream.Finish(t.Down, err)
	t.finally(ending)
}

func (t *tap[T]) finally(ending Ending) {
	if t.taps.after != nil {
		defer t.Env.WaitFor(env.FuncOf(t.taps.after))()
		callHook(t.Env, "DoFinally", func() { t.taps.after(ending) })
	}
}
