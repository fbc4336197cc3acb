package operators

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// RepeatWhen subscribes to the source again after it completes, when and if pace says
// so. pace is given a Flux that emits, at the end of each round, how many values that
// round had. Each value that comes out of pace starts the next round. With
// [DelayElements] of 2 ticks as pace:
//
//	source: -a-|
//	result: -a----a----a-
//
// Demand: passed on; what one round leaves unmet goes to the next. pace is asked for
// one value after each round.
//
// Termination: fails with the source, and ends as soon as the result of pace does,
// even in the middle of a round. So Take(n) in pace cuts short the round that its last
// value starts. To stop between rounds, use [TakeWhile] there.
//
// Reactor: Flux.repeatWhen.
func RepeatWhen[T, U any](pace flux.Operator[int, U]) flux.Operator[T, T] {
	check.NotNil("operators.RepeatWhen", "pace", pace != nil)
	return repeatPaced[T](pace, false)
}

// RepeatWhenEmpty is [RepeatWhen] that repeats only until a round has a value, as in
// polling for a result. The Flux given to pace numbers the empty rounds, from 0. With
// [DelayElements] of 2 ticks as pace, and a source whose second round has a value:
//
//	round(1): -|
//	round(2):    -a|
//	result:   ----a|
//
// Demand: as RepeatWhen.
//
// Termination: completes with the first round that has a value. Otherwise as RepeatWhen.
//
// Reactor: Mono.repeatWhenEmpty.
func RepeatWhenEmpty[T, U any](pace flux.Operator[int, U]) flux.Operator[T, T] {
	check.NotNil("operators.RepeatWhenEmpty", "pace", pace != nil)
	return repeatPaced[T](pace, true)
}

func repeatPaced[T, U any](pace flux.Operator[int, U], onlyEmpty bool) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] {
		return define(func(ctx context.Context, down flux.Subscriber[T]) {
			r := &repeatWhen[T]{source: source, onlyEmpty: onlyEmpty}
			r.Env, r.Down = env.Of(ctx), stream.WithCleanup(r.pace.Cancel, down)
			r.ends.Init(&r.ends)
			r.ends.Env = r.Env
			r.Down.OnSubscribe(r)
			paced := flux.Defer(func(context.Context) flux.Flux[U] { return pace(define(r.ends.attach)) })
			paced.Attach(r.Env.Inner(), &pacer[T, U]{r})
			r.startRound()
		})
	}
}

type repeatWhen[T any] struct {
	stream.Interruptible[T]
	source    flux.Flux[T]
	onlyEmpty bool

	ends   roundEnds
	pace   stream.Arbiter
	round  *env.Scope
	rounds int // that have completed
	values int // in this round
}

// startRound does not deepen the stack round by round: a Flux that is asked for a
// value while it is emitting one answers only after that call has returned.
func (r *repeatWhen[T]) startRound() {
	if !r.IsCancelled() {
		r.round = r.Env.NewScope(r)
		r.source.Attach(&r.round.Env, r)
	}
}

func (r *repeatWhen[T]) OnNext(v T) {
	r.values++
	r.Interruptible.OnNext(v)
}

func (r *repeatWhen[T]) OnComplete() {
	r.Forget()
	if r.onlyEmpty && r.values > 0 {
		r.End(nil)
	} else if r.round.Close() {
		r.Run()
	}
}

// Run tells pace of a round whose work has ended.
func (r *repeatWhen[T]) Run() {
	report := r.values
	if r.onlyEmpty {
		report = r.rounds
	}
	r.rounds++
	r.values = 0
	r.ends.Push(report)
	r.pace.Request(1)
}

// pacer subscribes to the result of pace.
type pacer[T, U any] struct{ repeat *repeatWhen[T] }

func (p *pacer[T, U]) OnSubscribe(up flux.Subscription) { p.repeat.pace.Switch(up) }

func (p *pacer[T, U]) OnNext(U) { p.repeat.startRound() }

func (p *pacer[T, U]) OnComplete() { p.OnError(nil) }

func (p *pacer[T, U]) OnError(err error) {
	p.repeat.pace.Forget()
	p.repeat.Interrupt(err)
}

// roundEnds is the Flux that pace is given. Its values wait for a subscriber.
type roundEnds struct{ stream.Hub[int] }

func (e *roundEnds) Claim() bool { return e.Members() > 0 && e.ClaimAll() }

func (e *roundEnds) attach(ctx context.Context, down flux.Subscriber[int]) {
	e.Lock()
	member := e.Join(env.Of(ctx))
	e.Unlock()
	member.Attach(ctx, down)
}
