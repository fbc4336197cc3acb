package scheduler

import (
	"context"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
)

// WithClock returns a context in which time is told by c, real or mock. A mock
// runs timers on other goroutines, so its tests have to wait for their effects;
// package virtualtime does not.
func WithClock(ctx context.Context, c clock.Clock) context.Context {
	check.NotNil("scheduler.WithClock", "clock", c != nil)
	return env.WithRuntime(ctx, env.Real(c))
}

// Now returns the time on the clock of ctx.
func Now(ctx context.Context) time.Time { return env.RuntimeOf(ctx).Now() }

// Since returns the time that has passed since t on the clock of ctx. In real
// time it costs about half as much as [Now].
func Since(ctx context.Context, t time.Time) time.Duration { return env.RuntimeOf(ctx).Since(t) }

// A Timer is a call that [AfterFunc] has arranged. Its methods are safe from
// any goroutine.
type Timer struct {
	env   *env.Env
	timer env.Timer
	call  env.Call
}

// AfterFunc calls fn with ctx once d has passed on the clock of ctx. Only
// [Timer.Stop] prevents the call; the end of ctx does not.
//
// The calls that are arranged with one pipeline's context start in due order. They may
// overlap, as those of [time.AfterFunc] do, so one that blocks holds up no other.
func AfterFunc(ctx context.Context, d time.Duration, fn func(context.Context)) *Timer {
	check.NotNil("scheduler.AfterFunc", "fn", fn != nil)
	e := env.Of(ctx)
	t := &Timer{env: e, call: env.Call{Context: ctx, Func: fn}}
	t.timer.Task = &t.call
	t.Reset(d)
	return t
}

// Stop withdraws the call, and reports whether it was still to come. It does
// not wait for a call that has begun.
func (t *Timer) Stop() bool { return t.env.Timers.Stop(&t.timer) }

// Reset arranges the call for when d has passed from now, and reports whether
// that replaced one that was still to come.
func (t *Timer) Reset(d time.Duration) bool { return t.env.After(&t.timer, d) }

// Sleep waits until d has passed on the clock of ctx. It fails as [Await] does.
func Sleep(ctx context.Context, d time.Duration) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Timers of its own, so that a busy pipeline cannot make it oversleep.
	own := env.NewPipeline(ctx)
	woken := make(wakeUp)
	timer := env.Timer{Task: woken}
	own.After(&timer, d)
	defer own.Timers.Stop(&timer)
	return Await(ctx, woken)
}

type wakeUp chan struct{}

func (w wakeUp) Run()              { close(w) }
func (w wakeUp) NeverBlocks() bool { return true }
func (w wakeUp) String() string    { return "scheduler.Sleep" }

// Await waits until done is closed. If ctx ends first, it returns
// [context.Cause] of ctx.
//
// In virtual time, a task that calls Await lets other tasks run while it waits. In the
// test's own goroutine, Await moves the clock, and if done can never be closed it returns
// an error that says what is stuck.
func Await(ctx context.Context, done <-chan struct{}) error { return env.Await(ctx, done) }
