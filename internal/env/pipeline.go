package env

import (
	"container/list"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// A Pipeline is the state that all the stages of one subscription share.
type Pipeline struct {
	// Checkpoints are the operators.Checkpoint stages that are subscribed.
	Checkpoints Checkpoints
	timedCalls  timedCalls
	concurrent  atomic.Bool
	longJobs    atomic.Bool

	mu      sync.Mutex
	fail    func(error)
	failed  bool
	links   map[*Pipeline]struct{}
	closed  bool
	onClose list.List

	jobs       []Job
	awaited    bool   // a terminal will call AfterJobs
	afterJobs  func() // the argument of that call, while it waits
	over       bool   // the terminal has stopped waiting
	lateErrors []error
}

// MarkConcurrent records that the pipeline makes calls on other goroutines.
func (p *Pipeline) MarkConcurrent() {
	if !p.Concurrent() {
		p.concurrent.Store(true)
	}
}

// Concurrent reports whether MarkConcurrent has been called. If so, no subscriber
// can be counting on the pipeline to stay on one goroutine.
func (p *Pipeline) Concurrent() bool { return p.concurrent.Load() }

// MarkLongJob records that the pipeline has a Generate or a Using, whose goroutine has
// work of its own to get back to. It implies MarkConcurrent.
func (p *Pipeline) MarkLongJob() {
	p.MarkConcurrent()
	p.longJobs.Store(true)
}

// HasLongJobs reports whether MarkLongJob has been called.
func (p *Pipeline) HasLongJobs() bool { return p.longJobs.Load() }

// Go calls fn, which will enter the stages, on a goroutine of its own.
func (e *Env) Go(fn func()) {
	e.Runtime.Go(&Call{Func: func(context.Context) { e.Pipeline.Run(fn) }})
}

// ErrGoexit is how a pipeline fails when one of its functions calls runtime.Goexit.
var ErrGoexit = errors.New("flux: a function ended its goroutine with runtime.Goexit, as t.Fatal and require do")

// OnGoexit sets, before any stage is subscribed, how the subscriber is told of ErrGoexit.
func (p *Pipeline) OnGoexit(fail func(error)) { p.fail = fail }

// Run calls fn, which carries a goroutine into the stages. If fn ends the goroutine,
// those stages are left halfway through a signal, so the whole pipeline fails.
func (p *Pipeline) Run(fn func()) {
	returned := false
	defer func() {
		if !returned {
			p.FailForGoexit()
		}
	}()
	fn()
	returned = true
}

// FailForGoexit fails p and the pipelines that are linked to it.
func (p *Pipeline) FailForGoexit() {
	p.mu.Lock()
	again := p.failed
	p.failed = true
	links, jobs := slices.Collect(maps.Keys(p.links)), slices.Clone(p.jobs)
	p.mu.Unlock()
	if again {
		return
	}
	// These are deferred because any of them may run a hook that calls Goexit again.
	// Jobs are cancelled one by one because it may have cut a cancel short.
	for _, job := range jobs {
		defer job.Cancel()
	}
	for _, other := range links {
		defer other.FailForGoexit()
	}
	if p.fail != nil {
		p.fail(ErrGoexit)
	}
}

// Link says that p and other share a source, so that a Goexit in one fails both.
func (p *Pipeline) Link(other *Pipeline) {
	if p != other && p.setLink(other, true) && !other.setLink(p, true) {
		p.setLink(other, false)
	}
}

// OnClose arranges for fn to be called when the pipeline's subscriber has had its
// ending or has cancelled, unless stop is called first. If that is past, it calls fn.
func (p *Pipeline) OnClose(fn func()) (stop func()) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		fn()
		return func() {}
	}
	entry := p.onClose.PushBack(fn)
	p.mu.Unlock()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.onClose.Remove(entry)
	}
}

// Close undoes every Link of p, which has ended, and calls the functions of OnClose.
func (p *Pipeline) Close() {
	p.mu.Lock()
	links := p.links
	p.links, p.closed = nil, true
	var onClose []func()
	for p.onClose.Len() > 0 {
		onClose = append(onClose, p.onClose.Remove(p.onClose.Front()).(func()))
	}
	p.mu.Unlock()
	for other := range links {
		other.setLink(p, false)
	}
	for _, fn := range onClose {
		fn()
	}
}

// setLink reports false, and does nothing, if p is closed.
func (p *Pipeline) setLink(other *Pipeline, linked bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
	case !linked:
		delete(p.links, other)
	case p.links == nil:
		p.links = map[*Pipeline]struct{}{other: {}}
	default:
		p.links[other] = struct{}{}
	}
	return !p.closed
}
