package virtualtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/stream"
)

type kind uint8

const (
	onNext kind = iota
	onComplete
	onError
	onCancel
	onSubscribe
	// The last two are the probe's own endings, which no expectation matches.
	onFlood // it stopped listening, which a script that cancels does not mind
	onFault
)

// A signal is something that happened to a subscription.
type signal[T any] struct {
	kind  kind
	at    time.Duration
	value T
	err   error
}

func (s signal[T]) String() string {
	switch s.kind {
	case onNext:
		return "value " + show(s.value)
	case onComplete:
		return "completion"
	case onError:
		if s.err == nil {
			return "an error"
		}
		if panicked, ok := errors.AsType[*flux.PanicError](s.err); ok {
			return fmt.Sprintf("error %q, from\n%s", s.err, panicked.Stack)
		}
		return fmt.Sprintf("error %q", s.err)
	case onCancel:
		return "a cancel"
	case onSubscribe:
		return "a subscription"
	default:
		return s.err.Error()
	}
}

// A probe is the subscriber behind Verify and Marbles.Expect. It keeps each signal
// with its time, until it is taken.
type probe[T any] struct {
	t      testing.TB
	vt     *Scheduler
	ctx    context.Context //nolint:containedctx // A script's steps take no context.
	owner  bool            // it made vt, and so must close it
	lane   env.Timers
	timers []*env.Timer

	mu         sync.Mutex
	up         flux.Subscription
	subscribed bool // by the Flux itself, not only by the pipeline around it
	demand     int64
	received   int
	values     queue.Queue[arrival[T]]
	ending     *signal[T]
}

// An arrival is the part of a signal that a value needs, as millions may be kept.
type arrival[T any] struct {
	value T
	at    time.Duration
}

func newProbe[T any](t testing.TB, function string, cfg config) *probe[T] {
	p := &probe[T]{t: t, ctx: cfg.ctx, demand: cfg.demand}
	if r, ok := env.RuntimeOf(cfg.ctx).(*runtime); !ok {
		p.vt, p.owner = newScheduler(t, cfg, nil), true
		p.ctx = p.vt.Context(cfg.ctx)
	} else if name := cfg.given[ofScheduler]; name != "" {
		panic(function + ": the context has a Scheduler already, so give " + name + " to that")
	} else if cfg.inBubble && !r.cfg.inBubble {
		panic(function + ": the context has a Scheduler already, so give InBubble to that")
	} else {
		p.vt = (*Scheduler)(r)
		p.vt.noteGuard(cfg.ctx)
	}
	p.lane = (*runtime)(p.vt).NewTimers(nil)
	return p
}

// subscribe is to be run as a task. In the test's goroutine, a source that sleeps
// would move the clock before the first expectation.
func (p *probe[T]) subscribe(f flux.Flux[T]) {
	flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		f.Attach(ctx, subscriptionSpy[T]{down, p})
	}).Subscribe(p.ctx, p)
}

type subscriptionSpy[T any] struct {
	flux.Subscriber[T]
	p *probe[T]
}

func (s subscriptionSpy[T]) OnSubscribe(up flux.Subscription) {
	s.p.mu.Lock()
	s.p.subscribed = true
	s.p.mu.Unlock()
	s.p.vt.mode.notify()
	s.Subscriber.OnSubscribe(up)
}

func (p *probe[T]) isSubscribed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.subscribed
}

func (p *probe[T]) OnSubscribe(up flux.Subscription) {
	p.mu.Lock()
	p.up = up
	demand := p.demand
	p.mu.Unlock()
	if demand > 0 {
		up.Request(demand)
	}
}

func (p *probe[T]) OnNext(v T) {
	p.mu.Lock()
	p.received++
	requested, room := stream.Spend(&p.demand), p.values.Len() < p.vt.cfg.budget
	if requested && room {
		p.values.Push(arrival[T]{v, p.vt.Elapsed()})
	}
	p.mu.Unlock()
	p.vt.mode.notify()
	if !requested {
		p.abort(onFault, fmt.Errorf("value %s, which was not requested (Reactive Streams rule 1.1)", show(v)))
	} else if !room {
		p.abort(onFlood, fmt.Errorf("more than %d values that no step had taken, so the Flux was cancelled as endless; "+
			"set an InitialDemand or raise the TaskBudget", p.vt.cfg.budget))
	}
}

func (p *probe[T]) OnError(err error) { p.end(onError, err) }

func (p *probe[T]) OnComplete() { p.end(onComplete, nil) }

// end records an ending, and reports whether it is the first.
func (p *probe[T]) end(k kind, err error) (first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first = p.ending == nil; first {
		p.ending = &signal[T]{kind: k, at: p.vt.Elapsed(), err: err}
		p.vt.mode.notify()
	}
	return first
}

// abort cancels the subscription, and records why.
func (p *probe[T]) abort(k kind, why error) {
	p.end(k, why)
	p.mu.Lock()
	up := p.up
	p.mu.Unlock()
	if up != nil {
		up.Cancel()
	}
}

func (p *probe[T]) cancel() { p.abort(onCancel, nil) }

func (p *probe[T]) request(n int64) {
	p.mu.Lock()
	p.demand = stream.Add(p.demand, n)
	up := p.up
	p.mu.Unlock()
	if up != nil {
		up.Request(n)
	}
}

// explain adds the pipeline's checkpoints to err, unless it has been cancelled.
func (p *probe[T]) explain(err error) error {
	p.mu.Lock()
	up, ok := p.up.(interface{ Explain(error) error })
	p.mu.Unlock()
	if !ok {
		return err
	}
	return up.Explain(err)
}

func (p *probe[T]) starved() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.demand == 0
}

// peek returns the first signal that has not been taken. The ending never is.
func (p *probe[T]) peek() (signal[T], bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.values.Len() > 0 {
		first := p.values.Peek()
		return signal[T]{at: first.at, value: first.value}, true
	}
	if p.ending != nil {
		return *p.ending, true
	}
	return signal[T]{}, false
}

func (p *probe[T]) hasSignal() bool {
	_, ok := p.peek()
	return ok
}

// waiting is the number of values that have not been taken.
func (p *probe[T]) waiting() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.values.Len()
}

// take removes the value that peek returned.
func (p *probe[T]) take() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.values.Pop()
}

// ended returns the ending, even if values are still to be taken, or nil.
func (p *probe[T]) ended() *signal[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ending
}

// after makes fn a task that is due in d, unless the probe is released first.
func (p *probe[T]) after(d time.Duration, fn func()) {
	t := &env.Timer{Task: scriptTask(fn)}
	p.timers = append(p.timers, t)
	p.lane.Set(t, env.Later(p.vt.Elapsed(), d))
}

type scriptTask func()

func (t scriptTask) Run()           { t() }
func (t scriptTask) String() string { return "the test's subscriber" }

// finishInstant runs what is due now. If there is no end to that, it is for the next
// expectation to say whether it matters.
func (p *probe[T]) finishInstant() { p.drive(&goal{until: p.vt.Elapsed()}) }

// drive is Scheduler.drive, but a signal counts as progress, and a stall fails the step.
func (p *probe[T]) drive(g *goal) {
	g.watchdog = p.watchdog()
	p.vt.drive(g)
}

func (p *probe[T]) watchdog() *watchdog {
	return &watchdog{
		t:        p.t,
		progress: p.progress,
		fail: func(err error) {
			if !p.end(onFault, err) { // No step would see it.
				p.t.Errorf("virtualtime: after the subscription had ended, there was %v", err)
			}
		},
		cancel: func() {
			if run := p.vt.watchdog; run != nil { // The task may be none of the Flux's.
				run.cancel()
			}
			p.cancel()
		},
	}
}

func (p *probe[T]) progress() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.received + p.vt.tasksRun()
}

// release ends the subscription, and the Scheduler if it is the probe's own.
func (p *probe[T]) release() {
	for _, t := range p.timers {
		p.lane.Stop(t)
	}
	if p.owner {
		defer p.vt.close(p.watchdog())
	} else {
		defer p.vt.reportFault(p.t)
	}
	p.cancel()
}
