package flux

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// Interval emits 0, 1, 2 and so on, one every period, starting a period after
// subscription. A tick that is late does not delay the later ones.
//
//	result: --0-1-2-3
//
// Demand: time cannot be slowed, so a tick that finds no demand fails the Flux
// with [ErrOverflow].
//
// Termination: otherwise only by cancelling.
//
// Reactor: Flux.interval.
func Interval(period time.Duration) Flux[int] {
	check.Positive("flux.Interval", "period", period)
	return IntervalAfter(period, period)
}

// IntervalAfter is [Interval] whose first tick comes once first has passed, or at
// once if first is not positive. With 1 tick and a period of 3:
//
//	result: -0--1--2
//
// Demand: as Interval.
//
// Termination: as Interval.
//
// Reactor: Flux.interval with a delay.
func IntervalAfter(first, period time.Duration) Flux[int] {
	check.Positive("flux.IntervalAfter", "period", period)
	return define(func(ctx context.Context, down Subscriber[int]) {
		i := &interval{period: period}
		i.start(ctx, i, down, first)
	})
}

// Delay emits 0 once d has passed since subscription. A negative d counts as zero, so
// Delay(time.Until(t)) fires at once for a time that is past.
//
//	result: ---(0|)
//
// Demand: if there is none by then, the value waits.
//
// Termination: completes with the value.
//
// Reactor: Mono.delay.
func Delay(d time.Duration) Flux[int] {
	return define(func(ctx context.Context, down Subscriber[int]) {
		t := &delay{}
		t.start(ctx, t, down, d)
	})
}

// timed is a source that is driven by a timer.
type timed struct {
	stream.Outlet[int]
	timer env.Timer
}

type timedStage interface {
	stream.Stage[int]
	env.Task
}

func (t *timed) start(ctx context.Context, stage timedStage, down Subscriber[int], first time.Duration) {
	t.Init(ctx, stage, down)
	t.timer.Task = stage
	t.OnSubscribe(nil)
	t.Lock()
	if !t.Ended() {
		t.Env.After(&t.timer, first)
	}
	t.Unlock()
}

func (t *timed) Stop() { t.Env.Timers.Stop(&t.timer) }

// Drop does not call the discard hook, as a tick holds nothing that needs releasing.
func (t *timed) Drop(int) {}

type delay struct{ timed }

func (d *delay) Run() {
	d.Lock()
	d.Queue.Push(0)
	d.End(nil)
	d.EnterAndUnlock()
}

type interval struct {
	timed
	period time.Duration
	ticks  int
}

func (i *interval) Run() {
	i.Lock()
	switch {
	case i.Ended():
	case i.Spare() <= 0:
		i.End(fmt.Errorf("flux.Interval: %w: tick %d found no demand; request more, or add OnBackpressureDrop", ErrOverflow, i.ticks))
	default:
		i.Queue.Push(i.ticks)
		i.ticks++
		i.Env.Timers.Set(&i.timer, env.Later(i.timer.Due(), i.period))
	}
	i.EnterAndUnlock()
}
