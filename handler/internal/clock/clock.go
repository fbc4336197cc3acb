// Package clock has the time, the timers and the deadlines of a handler, real or virtual.
package clock

import (
	"context"
	"time"

	"github.com/sluice/sluice/scheduler"
)

// A Clock tells the time since a run began, which is cheaper to read and smaller to
// store than a time.Time.
type Clock struct {
	ctx   context.Context //nolint:containedctx // It has the real or the virtual clock.
	began time.Time
}

// New starts a Clock.
func New(ctx context.Context) Clock { return Clock{ctx, scheduler.Now(ctx)} }

// Elapsed is the time since New.
func (c *Clock) Elapsed() time.Duration { return scheduler.Since(c.ctx, c.began) }

// Arrival starts a quiet period when its event was emitted, however late a rail
// subscribes to the partition. An event that was delayed waits in full from now (the
// zero time), as newer events of its key may be close behind it.
func (c *Clock) Arrival(emitted time.Duration, delayed bool) time.Time {
	if delayed {
		return time.Time{}
	}
	return c.began.Add(emitted)
}

// An Alarm is a timer whose function may block, as it is called on a goroutine of its
// own. That function must call stop before it sets the alarm again. The owner of the
// Alarm provides the lock.
type Alarm struct {
	ctx   context.Context //nolint:containedctx // It has the real or the virtual clock.
	ring  func()
	timer *scheduler.Timer // nil unless it is set
}

// NewAlarm returns an Alarm that is not set.
func NewAlarm(ctx context.Context, ring func()) Alarm { return Alarm{ctx: ctx, ring: ring} }

// IsSet reports whether Set has been called since Stop.
func (a *Alarm) IsSet() bool { return a.timer != nil }

// Set does nothing if the alarm is already set.
func (a *Alarm) Set(after time.Duration) {
	if a.timer != nil {
		return
	}
	ring := a.ring
	a.timer = scheduler.AfterFunc(a.ctx, after, func(ctx context.Context) {
		_ = scheduler.NewBounded(1).Schedule(ctx, func(context.Context) { ring() }) // It has no cap.
	})
}

// Stop unsets the alarm.
func (a *Alarm) Stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}
