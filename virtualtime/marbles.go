package virtualtime

import (
	"cmp"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/env"
)

// Marbles makes sources from diagrams, and checks results against them. The zero
// value is ready for use.
//
//	a, 1   a value: any letter or digit
//	-      a tick with no signal
//	[ab]   a slice, at the tick of its opening bracket
//	|      completion
//	#      an error
//	!      a cancel
//	^      a subscription
//	(ab|)  signals that share the tick of the opening parenthesis
//
// Each column is one tick, inside and after brackets and parentheses too, so lines that
// are aligned in the source are aligned in time. A line may start with spaces, to show
// that it is subscribed later. A malformed diagram fails the test, at its column.
type Marbles[T any] struct {
	// Tick is the time that a column stands for. The default is one second.
	Tick time.Duration
	// Values gives the value of a symbol, such as "a" or "[ab]". A symbol that is not
	// here stands for itself if it can: as a string, a number, or a slice of either.
	Values map[string]T
	// Err is what # stands for. If it is nil, a source fails with an error of its own,
	// and any error matches in a result.
	Err error
}

// Expect subscribes to f, as [Verify] does, and fails t unless its signals and their
// times are those of diagram. Values are compared with [reflect.DeepEqual], and errors
// with [errors.Is]. A failure shows both diagrams, and marks the first difference.
//
// The first column is the time of the call. The subscription is cancelled at a !, or
// after the last column, once all else that is due then has run.
func (m Marbles[T]) Expect(t testing.TB, f flux.Flux[T], diagram string, opts ...Option) {
	t.Helper()
	const function = "virtualtime.Marbles.Expect"
	if p := newProbe[T](t, function, ofDiagram, opts); p != nil {
		if err := m.expect(p, f, diagram); err != nil {
			t.Errorf("%s: %v", function, err)
		}
	}
}

func (m Marbles[T]) expect(p *probe[T], f flux.Flux[T], text string) error {
	defer p.release()
	d, err := m.parse(text, grammar{"a result", "a|#!"})
	demand, errInDemand := Marbles[int64]{Tick: m.Tick}.parse(p.cfg.demandLine, grammar{"demand", "a"})
	if err := cmp.Or(err, errInDemand); err != nil {
		return err
	}
	for _, request := range demand.signals {
		p.after(request.at, func() { p.request(request.value) })
	}
	origin, limit := p.elapsed(), len(d.signals)+extraSignals
	p.after(d.start, func() { p.subscribe(f) })

	length := m.time(d.width - 1)
	g := &goal{met: func() bool { return false }} // With a condition, one budget covers all instants.
	end, ends := endingOf(d.signals)
	if end.kind == onCancel {
		length = end.at
	} else if ends { // An ending that is late is worth showing.
		length += m.time(extraTicks)
		g.met = func() bool { return p.read().ending != nil || len(p.read().values) > limit }
	}
	g.until = env.Later(p.vt.Elapsed(), length)
	if p.drive(g); end.kind == onCancel {
		p.cancel()
	}

	state := p.read()
	got := slices.Clone(state.values[:min(len(state.values), limit)])
	if state.ending != nil && len(got) < limit {
		got = append(got, *state.ending)
	}
	for i, s := range got {
		if got[i].at -= origin; s.kind == onNext {
			got[i].symbol = m.symbolFor(s.value)
		}
	}
	if err = m.compare(d, got); p.vt.cutShort(g) {
		err = errors.Join(err, errors.New(p.vt.whyStuck(g)))
	}
	if err != nil && state.ending == nil {
		return p.explain(err)
	}
	return err
}

func (m Marbles[T]) time(ticks int) time.Duration {
	return time.Duration(ticks) * cmp.Or(m.Tick, time.Second)
}
