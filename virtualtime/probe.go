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
	"github.com/sluice/sluice/internal/stream"
)

var errNotRequested = errors.New("which was not requested (Reactive Streams rule 1.1)")

// A probe is the subscriber behind Verify and Marbles.Expect. It keeps each signal
// with its time, until it is taken.
type probe[T any] struct {
	vt     *Scheduler
	cfg    config
	origin time.Duration // its times count from here
	lane   env.Timers
	timers []*env.Timer

	mu    sync.Mutex
	state probeState[T]
}

// A probeState is safe to copy, as no signal in it is ever changed.
type probeState[T any] struct {
	up         flux.Subscription
	subscribed bool // by the Flux itself, not only by the pipeline around it
	demand     int64
	values     []signal[T] // those that have not been taken
	ending     *signal[T]
}

// originKey is the key of a probe's origin in its context.
type originKey struct{}

// newProbe returns nil if it has failed t.
func newProbe[T any](t testing.TB, function string, widest scope, opts []Option) *probe[T] {
	t.Helper()
	cfg := configure(function, widest, opts)
	bubble := currentBubble()
	if bubble == "" {
		t.Fatalf("%s: call it inside virtualtime.Run, and make the Flux and its channels there too", function)
		return nil
	}
	s := clockOf(bubble)
	if s == nil {
		s = newScheduler(cfg, nil)
		s.join(t, bubble)
	} else if name := cfg.given[ofScheduler]; name != "" {
		panic(function + ": the clock is running already, so give " + name + " to virtualtime.Run")
	}
	cfg.limits = cfg.or(s.cfg.limits)
	cfg.ctx = cmp.Or(cfg.ctx, s.runContext)
	p := &probe[T]{vt: s, cfg: cfg, lane: runtime{s}.NewTimers(nil), state: probeState[T]{demand: cfg.demand}}
	if env.RuntimeOf(cfg.ctx) != (runtime{s}) {
		p.origin = s.Elapsed()
		p.cfg.ctx = context.WithValue(s.Context(cfg.ctx), originKey{}, p.origin)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts++
	return p
}

func (p *probe[T]) elapsed() time.Duration { return p.vt.Elapsed() - p.origin }

// update changes the state under the lock, and returns a copy.
func (p *probe[T]) update(change func()) probeState[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	return p.state
}

func (p *probe[T]) read() probeState[T] { return p.update(func() {}) }

// subscribe is to be run as a task. In the test's goroutine, a source that sleeps
// would move the clock before the first expectation.
func (p *probe[T]) subscribe(f flux.Flux[T]) {
	flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		f.Attach(ctx, subscriptionSpy[T]{down, p})
	}).Subscribe(p.cfg.ctx, p)
}

type subscriptionSpy[T any] struct {
	flux.Subscriber[T]
	p *probe[T]
}

func (s subscriptionSpy[T]) OnSubscribe(up flux.Subscription) {
	s.p.update(func() { s.p.state.subscribed = true })
	s.p.vt.noteProgress()
	s.Subscriber.OnSubscribe(up)
}

func (p *probe[T]) OnSubscribe(up flux.Subscription) {
	if demand := p.update(func() { p.state.up = up }).demand; demand > 0 {
		up.Request(demand)
	}
}

func (p *probe[T]) OnNext(v T) {
	var refusal error
	p.update(func() {
		switch {
		case !stream.Spend(&p.state.demand):
			refusal = fmt.Errorf("value %s, %w", show(v), errNotRequested)
		case len(p.state.values) >= p.cfg.budget:
			refusal = fmt.Errorf("more than %d values that no step had taken, so the Flux was cancelled as endless; "+
				"set an InitialDemand or raise the TaskBudget", p.cfg.budget)
		default:
			p.state.values = append(p.state.values, signal[T]{kind: onNext, value: v, at: p.elapsed()})
		}
	})
	if p.vt.noteProgress(); refusal != nil {
		p.abort(onAbort, refusal)
	}
}

func (p *probe[T]) OnError(err error) { p.end(onError, err) }

func (p *probe[T]) OnComplete() { p.end(onComplete, nil) }

// end records an ending, if it is the first.
func (p *probe[T]) end(k kind, err error) {
	p.update(func() { p.state.ending = cmp.Or(p.state.ending, &signal[T]{kind: k, at: p.elapsed(), err: err}) })
	p.vt.noteProgress()
}

// abort cancels the subscription, and records why.
func (p *probe[T]) abort(k kind, why error) {
	p.end(k, why)
	if up := p.read().up; up != nil {
		up.Cancel()
	}
}

func (p *probe[T]) cancel() { p.abort(onCancel, nil) }

func (p *probe[T]) request(n int64) {
	if up := p.update(func() { p.state.demand = stream.Add(p.state.demand, n) }).up; up != nil {
		up.Request(n)
	}
}

// explain adds the pipeline's checkpoints to err, unless it has been cancelled.
func (p *probe[T]) explain(err error) error {
	if up, ok := p.read().up.(interface{ Explain(error) error }); ok {
		return up.Explain(err)
	}
	return err
}

// peek returns the first signal that has not been taken, or nil. The ending never is.
func (p *probe[T]) peek() *signal[T] {
	state := p.read()
	if len(state.values) > 0 {
		return &state.values[0]
	}
	return state.ending
}

// take removes the value that peek returned.
func (p *probe[T]) take() { p.update(func() { p.state.values = p.state.values[1:] }) }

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
	g.limits = p.cfg.limits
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
			defer s.leave()
			s.close()
		}
	}()
	p.cancel()
}
