package virtualtime

import (
	"fmt"
	"strings"
	"unicode"
)

// A mark is one signal in a diagram.
type mark struct {
	kind   kind
	tick   int
	column int    // which differs from tick inside parentheses
	text   string // a, [ab], |, and so on
}

// A diagram is one parsed line of marbles.
type diagram struct {
	text  string
	marks []mark
	start int // the number of leading spaces
	width int
}

// A grammar is the signals that one use of diagrams allows.
type grammar struct {
	name    string
	symbols string // a space stands for any value
}

// symbols has the character of each kind that has only one, at the kind's index.
const symbols = " |#!^"

func isValue(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func parse(text string, g grammar) (diagram, error) {
	line := []rune(strings.TrimRight(text, " "))
	d := diagram{text: text, width: len(line)}
	for d.start < len(line) && line[d.start] == ' ' {
		d.start++
	}
	group := -1 // the column of the open parenthesis
	for column := d.start; column < len(line); column++ {
		switch r := line[column]; {
		case r == '-' && group < 0:
		case r == '(' && group < 0:
			group = column
		case r == '-' || r == '(':
			return d, d.errorAt(column, "%q cannot be inside parentheses", r)
		case r == ')' && group < 0:
			return d, d.errorAt(column, "this ) closes nothing")
		case r == ')' && group == column-1:
			return d, d.errorAt(group, "these parentheses are empty")
		case r == ')':
			group = -1
		default:
			m, err := d.scan(line, column)
			if err != nil {
				return d, err
			}
			if group >= 0 {
				m.tick = group
			}
			if err := d.add(m, g); err != nil {
				return d, err
			}
			column += len([]rune(m.text)) - 1
		}
	}
	if group >= 0 {
		return d, d.errorAt(group, "this ( is never closed")
	}
	return d, nil
}

// scan reads the signal that starts at column.
func (d *diagram) scan(line []rune, column int) (mark, error) {
	r := line[column]
	m := mark{tick: column, column: column, text: string(r)}
	switch symbol := strings.IndexRune(symbols, r); {
	case isValue(r):
	case symbol > 0:
		m.kind = kind(symbol) //nolint:gosec // It is an index into symbols.
	case r == '[':
		end := column + 1
		for end < len(line) && isValue(line[end]) {
			end++
		}
		if end == len(line) {
			return m, d.errorAt(column, "this [ is never closed")
		}
		if line[end] != ']' {
			return m, d.errorAt(end, "%q cannot be inside a slice, which holds letters and digits and ends with ]", line[end])
		}
		m.text = string(line[column : end+1])
	default:
		return m, d.errorAt(column, "%q means nothing here; a tick is - and a value is a letter or digit", r)
	}
	return m, nil
}

func (d *diagram) add(m mark, g grammar) error {
	if !strings.Contains(g.symbols, symbolOf(m.kind)) {
		return d.errorAt(m.column, "%s cannot be in the diagram of %s", m.text, g.name)
	}
	if end, ended := d.ending(); ended {
		return d.errorAt(m.column, "%s comes after the ending %s", m.text, end.text)
	}
	d.marks = append(d.marks, m)
	return nil
}

func (d *diagram) ending() (mark, bool) {
	if len(d.marks) == 0 {
		return mark{}, false
	}
	last := d.marks[len(d.marks)-1]
	return last, last.kind != onNext && last.kind != onSubscribe
}

func (d *diagram) errorAt(column int, format string, args ...any) error {
	return fmt.Errorf("malformed diagram, at column %d: %s\n\t%s\n\t%s^",
		column+1, fmt.Sprintf(format, args...), d.text, strings.Repeat(" ", column))
}
