package virtualtime

import (
	"cmp"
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
	vt     *Scheduler
	ctx    context.Context //nolint:containedctx // A script's steps take no context.
	origin time.Duration   // its times count from here
	limits limits
	lane   env.Timers
	timers []*env.Timer

	mu         sync.Mutex
	up         flux.Subscription
	subscribed bool // by the Flux itself, not only by the pipeline around it
	demand     int64
	values     queue.Queue[signal[T]]
	ending     *signal[T]
}

// originKey is the key of a probe's origin in its context.
type originKey struct{}

// newProbe returns nil if it has failed t.
func newProbe[T any](t testing.TB, function string, cfg config) *probe[T] {
	t.Helper()
	bubble := currentBubble()
	if bubble == "" {
		t.Fatalf("%s: call it inside virtualtime.Run, and make the Flux and its channels there too", function)
		return nil
	}
	s := clocks.find(bubble)
	if s == nil {
		s = newScheduler(cfg, nil)
		s.join(t, bubble)
	} else if name := cfg.given[ofScheduler]; name != "" {
		panic(function + ": the clock is running already, so give " + name + " to virtualtime.Run")
	}
	p := &probe[T]{vt: s, ctx: cmp.Or(cfg.ctx, s.runContext), demand: cfg.demand, limits: s.cfg.limits, lane: runtime{s}.NewTimers(nil)}
	if cfg.budget != defaultBudget {
		p.limits.budget = cfg.budget
	}
	if cfg.horizon != defaultHorizon {
		p.limits.horizon = cfg.horizon
	}
	if env.RuntimeOf(p.ctx) != (runtime{s}) {
		p.origin = s.Elapsed()
		p.ctx = context.WithValue(s.Context(p.ctx), originKey{}, p.origin)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts++
	return p
}

func (p *probe[T]) elapsed() time.Duration { return p.vt.Elapsed() - p.origin }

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
	s.p.vt.noteProgress()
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
	requested, room := stream.Spend(&p.demand), p.values.Len() < p.limits.budget
	if requested && room {
		p.values.Push(signal[T]{value: v, at: p.elapsed()})
	}
	p.mu.Unlock()
	p.vt.noteProgress()
	if !requested {
		p.abort(onFault, fmt.Errorf("value %s, which was not requested (Reactive Streams rule 1.1)", show(v)))
	} else if !room {
		p.abort(onFlood, fmt.Errorf("more than %d values that no step had taken, so the Flux was cancelled as endless; "+
			"set an InitialDemand or raise the TaskBudget", p.limits.budget))
	}
}

func (p *probe[T]) OnError(err error) { p.end(onError, err) }

func (p *probe[T]) OnComplete() { p.end(onComplete, nil) }

// end records an ending, and reports whether it is the first.
func (p *probe[T]) end(k kind, err error) (first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first = p.ending == nil; first {
		p.ending = &signal[T]{kind: k, at: p.elapsed(), err: err}
		p.vt.noteProgress()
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
		return p.values.Peek(), true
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
	t := &env.Timer{Task: namedTask{fn, "the test's subscriber"}}
	p.timers = append(p.timers, t)
	p.lane.Set(t, env.Later(p.vt.Elapsed(), d))
}

// finishInstant runs what is due now. If there is no end to that, it is for the next
// expectation to say whether it matters.
func (p *probe[T]) finishInstant() { p.drive(&goal{until: p.vt.Elapsed()}) }

func (p *probe[T]) drive(g *goal) {
	g.limits = p.limits
	p.vt.drive(g)
}

// release ends the subscription. Outside Run, the last script closes the Scheduler.
func (p *probe[T]) release() {
	s := p.vt
	for _, t := range p.timers {
		p.lane.Stop(t)
	}
	defer func() {
		s.mu.Lock()
		s.scripts--
		s.afterScripts = s.afterScripts || len(s.running) > 0
		last := s.scripts == 0 && s.cancelRun == nil
		s.mu.Unlock()
		if last {
			defer clocks.remove(s)
			s.close()
		}
	}()
	p.cancel()
}
