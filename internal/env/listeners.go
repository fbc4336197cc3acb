package env

import (
	"container/list"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"
)

// A listener is the part of a [CallContext] that has to be told of its end: the Done channel,
// and the contexts derived from it. Most calls never ask for either, and have none.
//
// A call that succeeds keeps its context for as long as anyone uses it, and a pipeline may
// make any number of calls. So the channel is then held weakly. It must be the channel that
// is watched, and not the context, as a goroutine may be waiting with the channel alone.
type listener struct {
	mu       sync.Mutex
	done     chan struct{} // nil once it is closed or held weakly
	weakDone weak.Pointer[byte]
	children list.List // of func()
	notified bool
}

func (l *listener) weaken() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.done != nil {
		l.weakDone, l.done = weak.Make(*(**byte)(unsafe.Pointer(&l.done))), nil //nolint:gosec // A channel is a pointer.
	}
}

// channelLocked returns nil if the channel is closed, or nobody has it any more.
func (l *listener) channelLocked() chan struct{} {
	if p := l.weakDone.Value(); p != nil {
		return *(*chan struct{})(unsafe.Pointer(&p)) //nolint:gosec // This undoes the conversion in weaken.
	}
	return l.done
}

func (l *listener) notify() {
	l.mu.Lock()
	if done := l.channelLocked(); done != nil {
		close(done)
	}
	l.done, l.weakDone, l.notified = nil, weak.Pointer[byte]{}, true
	var children []func()
	for l.children.Len() > 0 {
		children = append(children, l.children.Remove(l.children.Front()).(func()))
	}
	l.mu.Unlock()
	for _, cancel := range children {
		cancel()
	}
}

func (l *listener) addChild(cancel func()) (stop func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.notified {
		go cancel() // Package context is holding the child's lock.
		return func() bool { return false }
	}
	child := l.children.PushBack(cancel)
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		before := l.children.Len()
		l.children.Remove(child)
		return l.children.Len() < before
	}
}

func (l *listener) unused() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.children.Len() == 0 && l.channelLocked() == nil
}

// listeners are those that one event must notify: the failure of a segment, or the end of
// a context. They refer to no stage, so they keep no pipeline in memory.
type listeners struct {
	failure atomic.Pointer[error] // set once the event has happened
	cause   atomic.Pointer[error] // see Env.SetCause
	commit  atomic.Pointer[error] // see Env.CommittedDespite

	mu      sync.Mutex
	all     []*listener
	unwatch func() bool // nil unless a context is being watched
}

type lazyListeners struct{ atomic.Pointer[listeners] }

func (p *lazyListeners) get() *listeners {
	if p.Load() == nil {
		p.CompareAndSwap(nil, &listeners{})
	}
	return p.Load()
}

// add has l notified of the event, unless that is past. If the event is the end of a
// context, that is ctx. Otherwise ctx is nil.
func (ls *listeners) add(ctx context.Context, l *listener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if len(ls.all) == cap(ls.all) {
		ls.all = slices.DeleteFunc(ls.all, (*listener).unused)
		ls.all = slices.Grow(ls.all, len(ls.all))
	}
	ls.all = append(ls.all, l)
	if ctx != nil && ls.unwatch == nil {
		ls.unwatch = context.AfterFunc(ctx, func() { ls.notify(context.Canceled) })
		ls.sweepLater()
	}
}

func (ls *listeners) notify(err error) {
	ls.mu.Lock()
	ls.failure.CompareAndSwap(nil, &err)
	all := ls.all
	ls.all = nil
	ls.mu.Unlock()
	for _, l := range all {
		l.notify()
	}
}

// sweepLater calls sweep after the next garbage collection.
func (ls *listeners) sweepLater() { runtime.AddCleanup(new(*byte), (*listeners).sweep, ls) }

// sweep stops watching the context once nobody listens. That context may last as long as
// the program, and serve any number of pipelines.
func (ls *listeners) sweep() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.all = slices.DeleteFunc(ls.all, (*listener).unused); len(ls.all) > 0 {
		ls.sweepLater()
		return
	}
	ls.unwatch()
	ls.all, ls.unwatch = nil, nil
}
