package operators

import (
	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// timeoutBase is the engine of the timeout family. It decides the race between a
// signal and a deadline. No deadline runs while a value is being passed on.
type timeoutBase[T any] struct {
	stream.Arbiter
	env  *env.Env
	down flux.Subscriber[T]

	values    uint32 // may wrap: it is only compared
	armed     bool   // a deadline is running
	passing   bool   // a value is on its way down, and will start the next deadline
	untilIdle bool   // WhileIdle applies
	over      bool   // the source has ended or been given up
}

// expirable is the Subscription of a group, which can close in step with its GroupBy.
type expirable interface {
	// subscriber is the stage that the group sends its values to.
	subscriber() any
	// watch asks for the subscriber's restart to be called whenever the group falls idle.
	watch()
	// expireIfIdle cancels the group, unless it has a value or is held.
	expireIfIdle() bool
	// expireAfter cancels the group, unless it has sent more than that many values.
	expireAfter(values uint32) bool
}

// asGroup returns the group that feeds a timeoutBase directly. A relay in between
// would show the group's Subscription too, but may drop some of its values.
func asGroup(up flux.Subscription) (expirable, bool) {
	group, ok := up.(expirable)
	if ok {
		_, ok = group.subscriber().(interface{ watching() bool })
	}
	return group, ok
}

// watching needs the lock.
func (w *timeoutBase[T]) watching() bool { return !w.over && !w.Cancelled }

func (w *timeoutBase[T]) OnSubscribe(up flux.Subscription) {
	w.Lock()
	if w.over {
		w.Unlock()
		up.Cancel()
		return
	}
	w.SwitchAndUnlock(up)
}

func (w *timeoutBase[T]) Request(n int64) {
	w.Lock()
	w.requestAndUnlock(n)
}

// requestAndUnlock enters the scope, so that a function which the request runs keeps its place
// after a timeout. A request to a group does not, as it may go on to run the source of them all.
func (w *timeoutBase[T]) requestAndUnlock(n int64) {
	if _, group := w.Current().(expirable); w.Current() != nil && !group && w.env.Scope.Enter() {
		defer w.env.Scope.Leave()
	}
	w.RequestAndUnlock(n)
}

// pass delivers v if it is in time, and reports whether it was.
func (w *timeoutBase[T]) pass(v T) bool {
	w.Lock()
	if w.over {
		w.Unlock()
		stream.Discard(w.env, v)
		return false
	}
	w.armed, w.passing = false, true
	w.values++
	w.Produced()
	w.Unlock()
	w.down.OnNext(v)
	return true
}

// conclude reports whether the source's ending is in time.
func (w *timeoutBase[T]) conclude() bool {
	w.Lock()
	defer w.Unlock()
	inTime := !w.over
	w.over, w.armed = true, false
	return inTime
}

// finish passes on the source's ending, given what conclude returned.
func (w *timeoutBase[T]) finish(inTime bool, err error) {
	if inTime {
		stream.Finish(w.down, err)
	} else {
		w.env.DropError(err)
	}
}

// expireAndUnlock gives up the source for fallback. If the source is a
// group, the group decides whether to end, as only it knows of values on their way.
func (w *timeoutBase[T]) expireAndUnlock(cause error, fallback flux.Flux[T]) {
	if group, ok := asGroup(w.Current()); ok && w.watching() {
		values := w.values
		w.Unlock()
		if w.untilIdle && !group.expireIfIdle() || !w.untilIdle && !group.expireAfter(values) {
			return
		}
		w.Lock()
	}
	if !w.watching() {
		w.Unlock()
		w.env.DropError(cause)
		return
	}
	w.over, w.armed = true, false
	source := w.Detach()
	e := w.env
	if !w.untilIdle {
		e.SetCause(cause) // It is under the lock, so that a source whose value is too late can see why.
	}
	w.Unlock()
	source.Cancel()
	if !w.untilIdle {
		e.Fail(cause)
		e = e.Below()
	}
	fallback.Attach(e.Inner(), (*fallbackSubscriber[T])(w))
	if !w.untilIdle && w.env.HasCommittedDespite(cause) {
		e.CommittedDespite(cause) // The commit may have come before the stages below had the error.
	}
}

// fallbackSubscriber is a timeoutBase in its role as the subscriber to its fallback.
type fallbackSubscriber[T any] timeoutBase[T]

func (f *fallbackSubscriber[T]) OnSubscribe(up flux.Subscription) { f.Switch(up) }
func (f *fallbackSubscriber[T]) OnNext(v T)                       { f.down.OnNext(v) }
func (f *fallbackSubscriber[T]) OnError(err error)                { f.down.OnError(err) }
func (f *fallbackSubscriber[T]) OnComplete()                      { f.down.OnComplete() }
