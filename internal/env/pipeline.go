package env

import (
	"container/list"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"
)

// A Pipeline is the state that all the stages of one subscription share.
type Pipeline struct {
	// Checkpoints are the operators.Checkpoint stages that are subscribed.
	Checkpoints Listing
	// Goroutines is for [Runtime.Go].
	Goroutines Pool
	waits      Listing
	scope      Scope // around all the stages, if anything will wait for them

	mu          sync.Mutex
	fail        func(error)
	failed      bool
	links       map[*Pipeline]struct{}
	closed      bool
	onClose     list.List
	nextWarning time.Duration

	awaited bool      // a terminal will return the errors that are dropped
	heir    *Pipeline // of the last subscriber, if this one is shared and that one has left
	dropped []error
}

// NewPipeline returns the Env of a pipeline that starts under ctx, and that nothing waits for.
func NewPipeline(ctx context.Context) *Env {
	return Derive(ctx, func(e *Env) {
		e.startPipeline()
		e.Skip = nil
	})
}

func (e *Env) startPipeline() {
	p := &Pipeline{Goroutines: Pool{maxWorkers: math.MaxInt}}
	e.Pipeline, e.Timers, e.Scope, e.segment = p, e.Runtime.NewTimers(p), nil, &p.scope.segment
}

// NewAwaited is NewPipeline for a terminal, which must call AfterWork and then Result.
func NewAwaited(ctx context.Context) *Env {
	e := newScoped(ctx)
	e.Pipeline.awaited = true
	return e
}

// NewShared is NewPipeline for a source that outlives its first subscriber. See HandTo.
func NewShared(ctx context.Context) *Env { return newScoped(context.WithoutCancel(ctx)) }

func newScoped(ctx context.Context) *Env {
	e := NewPipeline(ctx)
	e.Scope = &e.Pipeline.scope
	e.Scope.Env = *e
	return e
}

// AfterWork calls fn as soon as no function of the pipeline is running. None starts after that.
func (e *Env) AfterWork(fn func()) {
	if e.Scope.then = TaskFunc(fn); e.Scope.Close() {
		fn()
	}
}

// HandTo makes what is left of a shared pipeline's work part of that of heir, its last
// subscriber. It is called at most once, from inside e, as the source is ending.
func (e *Env) HandTo(heir *Env) {
	if !heir.Scope.Enter() {
		return
	}
	e.Pipeline.mu.Lock()
	e.Pipeline.heir = heir.Pipeline
	e.Pipeline.mu.Unlock()
	cause := heir.Cause()
	e.segment.listeners.get().cause.CompareAndSwap(nil, &cause)
	e.Scope.then = TaskFunc(func() {
		if e.HasCommittedDespite(cause) {
			heir.CommittedDespite(cause)
		}
		heir.Scope.Leave()
	})
	if e.Scope.Close() {
		e.Scope.then.Run()
	}
}

// ErrGoexit is how a pipeline fails when one of its functions calls runtime.Goexit.
var ErrGoexit = errors.New("flux: a function ended its goroutine with runtime.Goexit, as t.Fatal and require do")

// OnGoexit sets, before any stage is subscribed, how the subscriber is told of ErrGoexit.
func (p *Pipeline) OnGoexit(fail func(error)) { p.fail = fail }

// Run calls fn, which may call the stages. If fn ends the goroutine, those stages are
// left halfway through a signal, so the whole pipeline fails.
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
	links := slices.Collect(maps.Keys(p.links))
	p.mu.Unlock()
	if again {
		return
	}
	// These are deferred because any of them may run a hook that calls Goexit again.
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
