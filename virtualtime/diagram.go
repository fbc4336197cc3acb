package virtualtime

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A diagram is one parsed line of marbles.
type diagram[T any] struct {
	signals []signal[T]
	start   time.Duration // the time of its leading spaces
	width   int
}

// A grammar is the signals that one use of diagrams allows.
type grammar struct{ name, kinds string }

var (
	// tokenPattern matches one character, or a slice up to the first that cannot be inside it.
	tokenPattern = regexp.MustCompile(`(?s)\[[\pL\p{Nd}]*.?|.`)
	valuePattern = regexp.MustCompile(`^([\pL\p{Nd}]|\[[\pL\p{Nd}]*\])$`)
)

// parse reads text, and gives its symbols their meanings.
func (m Marbles[T]) parse(text string, g grammar) (d diagram[T], err error) {
	if m.Tick < 0 {
		return d, fmt.Errorf("the Tick must not be negative, got %v", m.Tick)
	}
	errorAt := func(column int, format string, args ...any) error {
		return fmt.Errorf("malformed diagram, at column %d: %s\n\t%s\n\t%s^",
			column+1, fmt.Sprintf(format, args...), text, strings.Repeat(" ", column))
	}
	line := strings.Trim(text, " ")
	column, group := strings.Index(text, line), -1 // group is the column of the open parenthesis
	d.start, d.width = m.time(column), column+utf8.RuneCountInString(line)
	for _, token := range tokenPattern.FindAllString(line, -1) {
		next := column + utf8.RuneCountInString(token)
		last, _ := utf8.DecodeLastRuneInString(token)
		switch {
		case token == "-" && group < 0:
		case token == "(" && group < 0:
			group = column
		case token == "-" || token == "(":
			return d, errorAt(column, "%q cannot be inside parentheses", last)
		case token == ")" && group < 0:
			return d, errorAt(column, "this ) closes nothing")
		case token == ")" && group == column-1:
			return d, errorAt(group, "these parentheses are empty")
		case token == ")":
			group = -1
		case token[0] == '[' && valuePattern.MatchString(token+"]"):
			return d, errorAt(column, "this [ is never closed")
		case token[0] == '[' && last != ']':
			return d, errorAt(next-1, "%q cannot be inside a slice, which holds letters and digits and ends with ]", last)
		default:
			s, err := m.signalOf(token, g, d.signals)
			if err != nil {
				return d, errorAt(column, "%v", err)
			}
			if s.at = m.time(column); group >= 0 {
				s.at = m.time(group)
			}
			d.signals = append(d.signals, s)
		}
		column = next
	}
	if group >= 0 {
		return d, errorAt(group, "this ( is never closed")
	}
	return d, nil
}

// signalOf returns the signal that token stands for, if g lets it follow the earlier ones.
func (m Marbles[T]) signalOf(token string, g grammar, earlier []signal[T]) (s signal[T], err error) {
	s.kind = kind(token)
	known := true
	if valuePattern.MatchString(token) {
		s.kind, s.symbol = onNext, token
		s.value, known = m.valueOf(token)
	} else if s.kind == onError {
		s.err = m.Err
	}
	switch end, ended := endingOf(earlier); {
	case !slices.Contains([]kind{onNext, onComplete, onError, onCancel, onSubscribe}, s.kind):
		err = fmt.Errorf("%q means nothing here; a tick is - and a value is a letter or digit", token)
	case !strings.Contains(g.kinds, string(s.kind)):
		err = fmt.Errorf("%s cannot be in the diagram of %s", token, g.name)
	case ended:
		err = fmt.Errorf("%s comes after the ending %s", token, end.kind)
	case g.name == "demand" && (token < "1" || token > "9"):
		err = fmt.Errorf("a request is a digit from 1 to 9, not %s", token)
	case strings.Contains(g.kinds, "^") && (s.kind == onSubscribe) != (len(earlier) == 0):
		err = fmt.Errorf("a subscription has one %s, which comes first", onSubscribe)
	case !known:
		err = fmt.Errorf("%s is not a value of type %v; add it to Marbles.Values", token, reflect.TypeFor[T]())
	}
	return s, err
}

func endingOf[T any](signals []signal[T]) (end signal[T], ended bool) {
	if len(signals) == 0 {
		return end, false
	}
	end = signals[len(signals)-1]
	return end, end.kind.ends()
}
