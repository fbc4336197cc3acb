package handler

import (
	"context"
	"time"

	"github.com/sluice/sluice/scheduler"
)

// A clock tells the time since a run began, which is cheaper to read and smaller to
// store than a time.Time.
type clock struct {
	ctx   context.Context //nolint:containedctx // It has the real or the virtual clock.
	began time.Time
}

func newClock(ctx context.Context) clock { return clock{ctx, scheduler.Now(ctx)} }

func (c *clock) elapsed() time.Duration { return scheduler.Since(c.ctx, c.began) }

// arrival starts a quiet period when its event was emitted, however late a rail
// subscribes to the partition. An event that was delayed waits in full from now (the
// zero time), as newer events of its key may be close behind it.
func (c *clock) arrival(e *event) time.Time {
	if e.delayed {
		return time.Time{}
	}
	return c.began.Add(e.emitted)
}

// An alarm is a timer whose function may block, as it is called on a goroutine of its
// own. That function must call stop before it sets the alarm again. The owner of the
// alarm provides the lock.
type alarm struct {
	ctx   context.Context //nolint:containedctx // It has the real or the virtual clock.
	ring  func()
	timer *scheduler.Timer // nil unless it is set
}

// set does nothing if the alarm is already set.
func (a *alarm) set(after time.Duration) {
	if a.timer != nil {
		return
	}
	ring := a.ring
	a.timer = scheduler.AfterFunc(a.ctx, after, func(ctx context.Context) {
		_ = scheduler.NewBounded(1).Schedule(ctx, func(context.Context) { ring() }) // It has no cap.
	})
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}
