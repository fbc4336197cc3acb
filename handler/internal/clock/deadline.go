package clock

import (
	"context"
	"sync"
	"time"
)

// A Deadline is a context like that of context.WithDeadline, but it has no timer and does
// not follow its parent: its owner ends it. Until somebody waits for it, it costs nearly
// nothing. After that it stands for an ordinary context, so that those which are derived
// from it need no goroutine.
type Deadline struct {
	values context.Context //nolint:containedctx // It is a context.
	at     time.Time

	mu       sync.Mutex
	err      error
	ordinary context.Context //nolint:containedctx // It is nil until it is needed.
	cancel   context.CancelCauseFunc
	expire   func() // ends ordinary with the error of its parent
}

// Init gives d its values, which must come from a context that never ends, and its
// deadline, which is the zero time for none.
func (d *Deadline) Init(values context.Context, at time.Time) { d.values, d.at = values, at }

// Deadline implements context.Context.
func (d *Deadline) Deadline() (time.Time, bool) { return d.at, !d.at.IsZero() }

// Err implements context.Context.
func (d *Deadline) Err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}

// Done implements context.Context.
func (d *Deadline) Done() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.makeOrdinaryLocked()
	return d.ordinary.Done()
}

// Value implements context.Context.
func (d *Deadline) Value(key any) any {
	d.mu.Lock()
	ordinary := d.ordinary
	d.mu.Unlock()
	if ordinary != nil {
		return ordinary.Value(key)
	}
	return d.values.Value(key)
}

func (d *Deadline) makeOrdinaryLocked() {
	if d.ordinary == nil {
		d.ordinary, d.cancel = context.WithCancelCause(expiring{d.values, d})
		if d.err != nil {
			d.endOrdinaryLocked(nil)
		}
	}
}

func (d *Deadline) endOrdinaryLocked(cause error) {
	if d.err == context.DeadlineExceeded { //nolint:errorlint // End is given it bare.
		d.expire()
	}
	d.cancel(cause)
}

// End ends the context with err, which is context.Canceled or context.DeadlineExceeded,
// unless it has ended. The first may have a cause. It returns the error that counts.
func (d *Deadline) End(err, cause error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil {
		if cause != nil {
			d.makeOrdinaryLocked()
		}
		if d.err = err; d.ordinary != nil {
			d.endOrdinaryLocked(cause)
		}
	}
	return d.err
}

// expiring is the parent of the ordinary context. Only a parent can give such a context
// an error other than context.Canceled.
type expiring struct {
	context.Context //nolint:containedctx // It is a context.
	of              *Deadline
}

func (expiring) Done() <-chan struct{} { return make(chan struct{}) }

func (expiring) Err() error { return context.DeadlineExceeded }

// AfterFunc is how package context asks to have the child ended.
func (e expiring) AfterFunc(endChild func()) (stop func() bool) {
	e.of.expire = endChild
	return func() bool { return false }
}
