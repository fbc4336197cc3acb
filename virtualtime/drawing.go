package virtualtime

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Bounds on a drawing, for a Flux that does far more than was expected.
const (
	extraSignals = 40
	extraTicks   = 40
)

// A timeline is signals, and the symbol that stands for each.
type timeline[T any] struct {
	signals []signal[T]
	symbols []string
}

func (l *timeline[T]) add(s signal[T], symbol string) {
	l.signals, l.symbols = append(l.signals, s), append(l.symbols, symbol)
}

// symbolOf is the symbol of a signal that is not a value.
func symbolOf(k kind) string {
	if int(k) >= len(symbols) {
		return "?"
	}
	return symbols[k : k+1]
}

// A comparison is what a diagram says against what happened, with times counted from
// the diagram's first column.
type comparison[T any] struct {
	tick      time.Duration
	width     int // of the diagram
	want, got timeline[T]
}

// difference returns nil if same holds for each pair of signals and their times are
// equal. Otherwise it draws both timelines.
func (c *comparison[T]) difference(same func(want, got signal[T]) bool) error {
	want, got := c.want.signals, c.got.signals
	i := 0
	for i < len(want) && i < len(got) && want[i].at == got[i].at && want[i].kind == got[i].kind && same(want[i], got[i]) {
		i++
	}
	if i == len(want) && i == len(got) {
		return nil
	}
	earlier := &c.want
	if i == len(want) || i < len(got) && got[i].at < want[i].at {
		earlier = &c.got
	}
	wantRow, gotRow, columns := c.draw()
	tick := c.tickOf(earlier.signals[i])
	pointer := columns[min(tick, len(columns)-1)] + c.offsetInTick(earlier, i)
	return fmt.Errorf("the diagrams differ at tick %d (a tick is %v)\n\twant: %s\n\tgot:  %s\n\t      %s^\n\twant %s\n\tgot  %s",
		tick, c.tick, wantRow, gotRow, strings.Repeat(" ", pointer), describeSignal(want, i), describeSignal(got, i))
}

func describeSignal[T any](signals []signal[T], i int) string {
	if i == len(signals) {
		return "nothing more"
	}
	return fmt.Sprintf("%v at %v", signals[i], signals[i].at)
}

func (c *comparison[T]) tickOf(s signal[T]) int { return int(s.at / c.tick) }

// offsetInTick is how far signal i is drawn from the start of its tick.
func (c *comparison[T]) offsetInTick(l *timeline[T], i int) (offset int) {
	for j := i - 1; j >= 0 && c.tickOf(l.signals[j]) == c.tickOf(l.signals[i]); j-- {
		offset += utf8.RuneCountInString(l.symbols[j])
	}
	if offset > 0 {
		offset++ // for the parenthesis
	}
	return offset
}

// draw returns both rows, and the column of each tick. A column is a tick unless a wide
// group would run into the next signal; then both rows are spread, and stay aligned.
func (c *comparison[T]) draw() (want, got string, columns []int) {
	cells := [2]map[int]string{c.cells(&c.want), c.cells(&c.got)}
	var rows [2][]rune
	last := c.width - 1
	for _, row := range cells {
		last = slices.Max(append(slices.Collect(maps.Keys(row)), last, 0))
	}
	column := 0
	for tick := range min(last, c.width+extraTicks) + 1 {
		for r := range rows {
			if cells[r][tick] != "" {
				column = max(column, len(rows[r]))
			}
		}
		for r, l := range []*timeline[T]{&c.want, &c.got} {
			if cell := cells[r][tick]; cell != "" {
				rows[r] = append(padded(rows[r], column), []rune(cell)...)
			} else if !c.endsBefore(l, tick) {
				rows[r] = padded(rows[r], column+1)
			}
		}
		columns = append(columns, column)
		column++
	}
	return string(rows[0]), string(rows[1]), columns
}

func (c *comparison[T]) cells(l *timeline[T]) map[int]string {
	groups := map[int][]string{}
	for i, s := range l.signals {
		groups[c.tickOf(s)] = append(groups[c.tickOf(s)], l.symbols[i])
	}
	cells := map[int]string{}
	for tick, group := range groups {
		if cells[tick] = strings.Join(group, ""); len(group) > 1 {
			cells[tick] = "(" + cells[tick] + ")"
		}
	}
	return cells
}

func (c *comparison[T]) endsBefore(l *timeline[T], tick int) bool {
	if len(l.signals) == 0 {
		return false
	}
	last := l.signals[len(l.signals)-1]
	return last.kind != onNext && last.kind != onSubscribe && c.tickOf(last) < tick
}

func padded(row []rune, width int) []rune {
	for len(row) < width {
		row = append(row, '-')
	}
	return row
}
