// Package clock has the time, the timers and the deadlines of a handler, real or virtual.
package clock

import (
	"context"
	"math"
	"time"

	"github.com/sluice/sluice/scheduler"
)

// Never is a time that does not come.
const Never time.Duration = math.MaxInt64

// Add is t + d, or Never if that would overflow. d must not be negative.
func Add(t, d time.Duration) time.Duration { return t + min(d, Never-max(t, 0)) }

// Scale is d times factor, or Never if that would overflow.
func Scale(d time.Duration, factor float64) time.Duration {
	if scaled := float64(d) * factor; scaled < float64(Never) {
		return time.Duration(scaled)
	}
	return Never
}

// A Clock tells the time since a run began, which is cheaper to read and smaller to
// store than a time.Time.
type Clock struct {
	ctx   context.Context //nolint:containedctx // It has the real or the virtual clock.
	began time.Time
}

// New starts a Clock.
func New(ctx context.Context) *Clock { return &Clock{ctx, scheduler.Now(ctx)} }

// Elapsed is the time since New.
func (c *Clock) Elapsed() time.Duration { return scheduler.Since(c.ctx, c.began) }

// Time is when Elapsed is at.
func (c *Clock) Time(at time.Duration) time.Time { return c.began.Add(at) }

// An Alarm rings at the earliest time that it has been set for. Its owner provides the lock.
type Alarm struct {
	clock *Clock
	ring  func()
	timer *scheduler.Timer
	at    time.Duration
}

// NewAlarm returns an Alarm that is not set. ring may block, and must call Stop before it
// sets the alarm again.
func (c *Clock) NewAlarm(ring func()) *Alarm { return &Alarm{clock: c, ring: ring, at: Never} }

// RingBy sets the alarm for at, unless it is set for earlier.
func (a *Alarm) RingBy(at time.Duration) {
	if at >= a.at {
		return
	}
	a.Stop()
	a.at = at
	a.timer = scheduler.AfterFunc(a.clock.ctx, at-a.clock.Elapsed(), func(context.Context) { a.ring() })
}

// Stop unsets the alarm.
func (a *Alarm) Stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer, a.at = nil, Never
	}
}
