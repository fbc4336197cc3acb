package virtualtime

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// Bounds on a drawing, for a Flux that does far more than was expected.
const (
	extraSignals = 40
	extraTicks   = 40
)

// compare returns nil if signals are those of d, with times counted from its first column.
// Otherwise it draws both, and marks the first difference.
func (m Marbles[T]) compare(d diagram[T], signals []signal[T]) error {
	want, got := &row[T]{signals: d.signals}, &row[T]{signals: signals}
	i := 0
	for i < min(len(d.signals), len(signals)) && d.signals[i].matches(signals[i]) {
		i++
	}
	if i == max(len(d.signals), len(signals)) {
		return nil
	}
	earlier := want
	if i == len(d.signals) || i < len(signals) && signals[i].at < d.signals[i].at {
		earlier = got
	}
	m.draw(d.width, want, got)
	pointer := len(earlier.text) - 1 // The signal may be beyond the drawing.
	if i < len(earlier.columns) {
		pointer = earlier.columns[i]
	}
	return fmt.Errorf("the diagrams differ at tick %d (a tick is %v)\n\twant: %s\n\tgot:  %s\n\t      %s^\n\twant %s\n\tgot  %s",
		int64(earlier.signals[i].at/m.time(1)), m.time(1), string(want.text), string(got.text),
		strings.Repeat(" ", pointer), want.describe(i), got.describe(i))
}

func (s signal[T]) matches(got signal[T]) bool {
	return s.at == got.at && s.kind == got.kind && reflect.DeepEqual(s.value, got.value) && (s.err == nil || errors.Is(got.err, s.err))
}

// draw gives each tick a column, unless a wide group would run into the next signal. Then
// both rows are spread, and stay aligned.
func (m Marbles[T]) draw(width int, want, got *row[T]) {
	for tick, column := 0, 0; tick <= width+extraTicks && (tick < width || len(want.rest())+len(got.rest()) > 0); tick++ {
		end := m.time(tick + 1)
		for _, r := range []*row[T]{want, got} {
			if len(r.restBefore(end)) > 0 {
				column = max(column, len(r.text))
			}
		}
		want.draw(end, column)
		got.draw(end, column)
		column++
	}
}

// A row is one line of a drawing.
type row[T any] struct {
	signals []signal[T]
	columns []int // of the signals that have been drawn
	text    []rune
}

func (r *row[T]) rest() []signal[T] { return r.signals[len(r.columns):] }

func (r *row[T]) restBefore(end time.Duration) []signal[T] {
	rest, n := r.rest(), 0
	for n < len(rest) && rest[n].at < end {
		n++
	}
	return rest[:n]
}

// draw puts the signals that come before end at column.
func (r *row[T]) draw(end time.Duration, column int) {
	group := r.restBefore(end)
	if _, ended := endingOf(r.signals[:len(r.columns)]); len(group) == 0 && !ended {
		r.write(strings.Repeat("-", max(0, column+1-len(r.text))))
	} else if len(group) > 0 {
		r.write(strings.Repeat("-", column-len(r.text)))
	}
	if len(group) > 1 {
		r.write("(")
		defer r.write(")")
	}
	for _, s := range group {
		r.columns = append(r.columns, len(r.text))
		r.write(cmp.Or(s.symbol, string(s.kind)))
	}
}

func (r *row[T]) write(text string) { r.text = append(r.text, []rune(text)...) }

func (r *row[T]) describe(i int) string {
	if i == len(r.signals) {
		return "nothing more"
	}
	return fmt.Sprintf("%v at %v", r.signals[i], r.signals[i].at)
}
