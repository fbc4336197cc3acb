package clock

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/scheduler"
)

// A Deadline does what context.WithTimeout does, but on the clock of a context, which
// may be virtual. It is used as the parent of an ordinary context, which it cancels
// with its own error.
//
// It has only the values of the context that it was made from. Following the
// cancellation too would take a goroutine, which virtual time cannot wait for, so the
// run calls end instead.
type Deadline struct {
	context.Context //nolint:containedctx // It is a context.

	at   time.Time
	done chan struct{}

	once        sync.Once
	err         error
	cancelChild func()
}

// WithDeadline returns a context that ends after timeout, when the deadline's end is
// called, or when release is, which the caller must do.
func WithDeadline(parent context.Context, timeout time.Duration) (_ context.Context, _ *Deadline, release func()) {
	d := &Deadline{Context: context.WithoutCancel(parent), at: scheduler.Now(parent).Add(timeout), done: make(chan struct{})}
	if at, ok := parent.Deadline(); ok && at.Before(d.at) {
		d.at = at
	}
	ctx, cancel := context.WithCancel(d)
	timer := scheduler.AfterFunc(parent, timeout, func(context.Context) { d.End(context.DeadlineExceeded) })
	return ctx, d, func() {
		timer.Stop()
		cancel()
	}
}

func (d *Deadline) Deadline() (time.Time, bool) { return d.at, true }

func (d *Deadline) Done() <-chan struct{} { return d.done }

func (d *Deadline) Err() error {
	select {
	case <-d.done:
		return d.err
	default:
		return nil
	}
}

// AfterFunc is how package context asks to have the one child cancelled.
func (d *Deadline) AfterFunc(cancelChild func()) (stop func() bool) {
	d.cancelChild = cancelChild
	return func() bool { return false }
}

// End ends the context with err, unless it has ended.
func (d *Deadline) End(err error) {
	d.once.Do(func() {
		d.err = err
		close(d.done)
		d.cancelChild()
	})
}
