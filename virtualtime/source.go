package virtualtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
)

var errMarble = errors.New("virtualtime: the # of a marble diagram")

// A Source plays a diagram, and remembers its subscriptions. Make one with
// [Marbles.Cold] or [Marbles.Hot]. A value that finds no demand waits for it, and the
// ending waits behind it.
type Source[T any] struct {
	marbles Marbles[T]
	diagram diagram[T]
	hot     bool
	feeds   feeds[T]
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
	d, err := m.parse(text, grammar{"a source", "a|#"})
	if err != nil {
		t.Fatalf("virtualtime.Marbles.%s: %v", function, err)
	}
	return &Source[T]{marbles: m, diagram: d, hot: hot}
}

// Flux returns the source as a Flux.
func (s *Source[T]) Flux() flux.Flux[T] {
	return flux.New(func(ctx context.Context, down flux.Subscriber[T]) {
		// A value that waits for demand has not been emitted, so a cancel does not discard it.
		s.play(s.feeds.subscribe(flux.WithoutDiscard[T](ctx), down))
	})
}

// play sets all the timers at once. A signal thus comes before a timer that an operator
// sets later for the same tick.
func (s *Source[T]) play(f *feed[T]) {
	f.Lock()
	defer f.Unlock()
	now, origin := f.Env.Timers.Elapsed(), f.origin
	if !s.hot {
		origin = now - s.diagram.start
	}
	for _, next := range s.diagram.signals {
		if due := env.Later(origin, next.at); !f.Ended() && (due >= now || next.kind != onNext) {
			t := &env.Timer{Task: namedTask{func() { f.send(next) }, "a signal of a marble diagram"}}
			f.timers = append(f.timers, t)
			f.Env.Timers.Set(t, due)
		}
	}
}

func (f *feed[T]) send(s signal[T]) {
	switch s.kind {
	case onNext:
		f.Push(s.value)
	case onError:
		f.end(cmp.Or(s.err, errMarble))
	default:
		f.end(nil)
	}
}

// ExpectSubscriptions fails t unless the source has had one subscription for each
// diagram, in order. A diagram has a ^, and then a !, | or # unless the subscription is
// still open: --^---! began at tick 2 and was cancelled at tick 6. The first column is
// the start of the script.
func (s *Source[T]) ExpectSubscriptions(t testing.TB, diagrams ...string) {
	t.Helper()
	subscriptions := s.feeds.all()
	for i := range max(len(diagrams), len(subscriptions)) {
		var (
			text string
			got  []signal[T]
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

func (s *Source[T]) compare(text string, got []signal[T]) error {
	d, err := s.marbles.parse(text, grammar{"a subscription", "^|#!"})
	if err != nil {
		return err
	}
	if len(d.signals) == 0 && len(got) == 0 {
		return fmt.Errorf("the diagram %q has no ^; to expect no subscription, give no diagram", strings.TrimSpace(text))
	}
	return s.marbles.compare(d, got)
}
