package virtualtime

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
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
	cfg := configure(function, ofDiagram, opts)
	p := newProbe[T](t, function, cfg)
	if p == nil {
		return
	}
	if err := m.expect(p, f, diagram, cfg.demandLine); err != nil {
		t.Errorf("%s: %v", function, err)
	}
}

func (m Marbles[T]) expect(p *probe[T], f flux.Flux[T], text, demand string) error {
	defer p.release()
	d, want, err := m.read(text, grammar{"a result", " |#!"})
	if err != nil {
		return err
	}
	if err := m.request(p, demand); err != nil {
		return err
	}
	origin := p.elapsed()
	p.after(m.time(d.start), func() { p.subscribe(f) })

	last := d.width - 1
	g := &goal{met: func() bool { return false }} // With a condition, one budget covers all instants.
	end, ends := d.ending()
	if ends && end.kind == onCancel {
		last = end.tick
	} else if ends { // An ending that is late is worth showing.
		last += extraTicks
		g.met = func() bool { return p.ended() != nil || p.waiting() > len(d.marks)+extraSignals }
	}
	g.until = env.Later(p.vt.Elapsed(), m.time(max(last, 0)))
	p.drive(g)
	if ends && end.kind == onCancel {
		p.cancel()
	}

	c := comparison[T]{tick: m.time(1), width: d.width, want: want, got: m.observed(p, origin, len(d.marks)+extraSignals)}
	err = c.difference(func(want, got signal[T]) bool {
		return reflect.DeepEqual(want.value, got.value) && (want.err == nil || errors.Is(got.err, want.err))
	})
	if g.exhausted {
		err = errors.Join(err, errors.New(p.vt.whyStuck(g)))
	}
	if err != nil && p.ended() == nil {
		return p.explain(err)
	}
	return err
}

// request arranges for p to make the requests that text shows.
func (m Marbles[T]) request(p *probe[T], text string) error {
	d, err := parse(text, grammar{"demand", " "})
	if err != nil {
		return err
	}
	for _, request := range d.marks {
		n, _ := strconv.ParseInt(request.text, 10, 64)
		if n < 1 {
			return d.errorAt(request.column, "a request is a digit from 1 to 9, not %s", request.text)
		}
		p.after(m.time(request.tick), func() { p.request(n) })
	}
	return nil
}

// observed takes up to limit signals from p.
func (m Marbles[T]) observed(p *probe[T], origin time.Duration, limit int) (got timeline[T]) {
	for range limit {
		s, ok := p.peek()
		if !ok {
			break
		}
		if s.at -= origin; s.kind != onNext {
			got.add(s, symbolOf(s.kind))
			break
		}
		got.add(s, m.symbolFor(s.value))
		p.take()
	}
	return got
}

// read parses text, and gives its marks their meanings.
func (m Marbles[T]) read(text string, g grammar) (d diagram, l timeline[T], err error) {
	if m.Tick < 0 {
		return d, l, fmt.Errorf("the Tick must not be negative, got %v", m.Tick)
	}
	if d, err = parse(text, g); err != nil {
		return d, l, err
	}
	for _, mark := range d.marks {
		s, known := signal[T]{kind: mark.kind, at: m.time(mark.tick)}, true
		switch mark.kind {
		case onNext:
			s.value, known = m.valueOf(mark.text)
		case onError:
			s.err = m.Err
		}
		if !known {
			return d, l, d.errorAt(mark.column, "%s is not a value of type %v; add it to Marbles.Values", mark.text, reflect.TypeFor[T]())
		}
		l.add(s, mark.text)
	}
	return d, l, nil
}

func (m Marbles[T]) time(ticks int) time.Duration {
	return time.Duration(ticks) * cmp.Or(m.Tick, time.Second)
}
