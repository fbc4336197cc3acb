package handler

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/scheduler"
)

// A deadline does what context.WithTimeout does, but on the clock of a context, which
// may be virtual. It is used as the parent of an ordinary context, which it cancels
// with its own error.
//
// It has only the values of the context that it was made from. Following the
// cancellation too would take a goroutine, which virtual time cannot wait for, so the
// run calls end instead.
type deadline struct {
	context.Context //nolint:containedctx // It is a context.

	at   time.Time
	done chan struct{}

	once        sync.Once
	err         error
	cancelChild func()
}

// withDeadline returns a context that ends after timeout, when the deadline's end is
// called, or when release is, which the caller must do.
func withDeadline(parent context.Context, timeout time.Duration) (_ context.Context, _ *deadline, release func()) {
	d := &deadline{Context: context.WithoutCancel(parent), at: scheduler.Now(parent).Add(timeout), done: make(chan struct{})}
	if at, ok := parent.Deadline(); ok && at.Before(d.at) {
		d.at = at
	}
	ctx, cancel := context.WithCancel(d)
	timer := scheduler.AfterFunc(parent, timeout, func(context.Context) { d.end(context.DeadlineExceeded) })
	return ctx, d, func() {
		timer.Stop()
		cancel()
	}
}

func (d *deadline) Deadline() (time.Time, bool) { return d.at, true }

func (d *deadline) Done() <-chan struct{} { return d.done }

func (d *deadline) Err() error {
	select {
	case <-d.done:
		return d.err
	default:
		return nil
	}
}

// AfterFunc is how package context asks to have the one child cancelled.
func (d *deadline) AfterFunc(cancelChild func()) (stop func() bool) {
	d.cancelChild = cancelChild
	return func() bool { return false }
}

func (d *deadline) end(err error) {
	d.once.Do(func() {
		d.err = err
		close(d.done)
		d.cancelChild()
	})
}
