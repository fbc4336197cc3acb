package virtualtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

var errMarble = errors.New("virtualtime: the # of a marble diagram")

// A Source plays a diagram, and remembers its subscriptions. Make one with
// [Marbles.Cold] or [Marbles.Hot]. A value that finds no demand waits for it, and the
// ending waits behind it.
type Source[T any] struct {
	marbles Marbles[T]
	signals []signal[T]
	hot     bool

	mu            sync.Mutex
	subscriptions []*playback[T]
}

// Cold returns a source that plays diagram from its start to each subscriber. Leading
// spaces are only for alignment.
func (m Marbles[T]) Cold(t testing.TB, diagram string) *Source[T] {
	t.Helper()
	return m.source(t, "Cold", diagram, false)
}

// Hot returns a source that plays diagram once, from the start of the script, whether or
// not it has a subscriber. Each gets the signals from the instant that it subscribes,
// or at once the ending if that has passed.
func (m Marbles[T]) Hot(t testing.TB, diagram string) *Source[T] {
	t.Helper()
	return m.source(t, "Hot", diagram, true)
}

func (m Marbles[T]) source(t testing.TB, function, text string, hot bool) *Source[T] {
	t.Helper()
	d, l, err := m.read(text, grammar{"a source", " |#"})
	if err != nil {
		t.Fatalf("virtualtime.Marbles.%s: %v", function, err)
	}
	if !hot {
		for i := range l.signals {
			l.signals[i].at -= m.time(d.start)
		}
	}
	return &Source[T]{marbles: m, signals: l.signals, hot: hot}
}

// Flux returns the source as a Flux.
func (s *Source[T]) Flux() flux.Flux[T] {
	return flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		p := &playback[T]{}
		p.origin, _ = ctx.Value(originKey{}).(time.Duration)
		p.Init(ctx, p, down)
		p.record(onSubscribe)
		s.mu.Lock()
		s.subscriptions = append(s.subscriptions, p)
		s.mu.Unlock()
		p.OnSubscribe(nil)
		p.start(s.signals, s.hot)
	})
}

// ExpectSubscriptions fails t unless the source has had one subscription for each
// diagram, in order. A diagram has a ^, and then a !, | or # unless the subscription is
// still open: --^---! began at tick 2 and was cancelled at tick 6. The first column is
// the start of the script.
func (s *Source[T]) ExpectSubscriptions(t testing.TB, diagrams ...string) {
	t.Helper()
	s.mu.Lock()
	subscriptions := slices.Clone(s.subscriptions)
	s.mu.Unlock()
	for i := range max(len(diagrams), len(subscriptions)) {
		var (
			text string
			got  timeline[T]
		)
		if i < len(diagrams) {
			text = diagrams[i]
		}
		if i < len(subscriptions) {
			got = subscriptions[i].history()
		}
		if err := s.compare(text, got); err != nil {
			t.Errorf("virtualtime.Source.ExpectSubscriptions: subscription %d (%d expected, %d made): %v",
				i+1, len(diagrams), len(subscriptions), err)
			return
		}
	}
}

func (s *Source[T]) compare(text string, got timeline[T]) error {
	d, want, err := s.marbles.read(text, grammar{"a subscription", "^|#!"})
	if err != nil {
		return err
	}
	for i, m := range d.marks {
		if (m.kind == onSubscribe) != (i == 0) {
			return d.errorAt(m.column, "a subscription has one ^, which comes first")
		}
	}
	if len(d.marks) == 0 && len(got.signals) == 0 {
		return fmt.Errorf("the diagram %q has no ^; to expect no subscription, give no diagram", strings.TrimSpace(text))
	}
	c := comparison[T]{tick: s.marbles.time(1), width: d.width, want: want, got: got}
	return c.difference(func(_, _ signal[T]) bool { return true })
}

// A playback is one subscription to a Source.
type playback[T any] struct {
	stream.Outlet[T]
	origin time.Duration // the start of the script, or of the clock
	timers []*env.Timer
	life   timeline[T]
}

// start sets all the timers at once. A signal thus comes before a timer that an operator
// sets later for the same tick.
func (p *playback[T]) start(signals []signal[T], hot bool) {
	p.Lock()
	defer p.Unlock()
	now, origin := p.Env.Timers.Elapsed(), p.origin
	if !hot {
		origin = now
	}
	for _, s := range signals {
		if due := env.Later(origin, s.at); !p.Ended() && (due >= now || s.kind != onNext) {
			t := &env.Timer{Task: namedTask{func() { p.play(s) }, "a signal of a marble diagram"}}
			p.timers = append(p.timers, t)
			p.Env.Timers.Set(t, due)
		}
	}
}

// record notes the start of the subscription, or its first ending.
func (p *playback[T]) record(k kind) {
	p.Lock()
	defer p.Unlock()
	if len(p.life.signals) < 2 {
		p.life.add(signal[T]{kind: k, at: p.Env.Timers.Elapsed() - p.origin}, symbolOf(k))
	}
}

func (p *playback[T]) history() timeline[T] {
	p.Lock()
	defer p.Unlock()
	return p.life
}

func (p *playback[T]) Stop() {
	p.record(onCancel)
	p.Lock()
	defer p.Unlock()
	for _, t := range p.timers {
		p.Env.Timers.Stop(t)
	}
}

func (p *playback[T]) Finish(err error) {
	if err != nil {
		p.record(onError)
	} else {
		p.record(onComplete)
	}
	p.Outlet.Finish(err)
}

// Drop reports nothing, as the value was never emitted.
func (p *playback[T]) Drop(T) {}

func (p *playback[T]) play(s signal[T]) {
	switch s.kind {
	case onNext:
		p.Push(s.value)
	case onError:
		p.EndAfterQueue(cmp.Or(s.err, errMarble))
	default:
		p.EndAfterQueue(nil)
	}
}
