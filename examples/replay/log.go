package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	longestLine = 1 << 20
	// longestSpan keeps the log within what a time.Duration can measure.
	longestSpan = 250 * 365 * 24 * time.Hour
)

type event struct {
	time           time.Time
	partition, key string
}

// readLog calls play with each event, and with its time since the first event, which
// is negative if it is older. It refuses bad text, as different keys could read the same.
func readLog(name string, log io.Reader, play func(e event, sinceFirst time.Duration) error) error {
	raw := bufio.NewReader(log)
	mark, _ := raw.Peek(2) // The scanner meets any error again, and reports it.
	isUTF16 := string(mark) == "\xff\xfe" || string(mark) == "\xfe\xff"
	lines := bufio.NewScanner(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestLine)
	lines.Split(splitLines)
	var first *time.Time
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		// The UTF-16 decoder writes U+FFFD for what is not valid, and does not fail.
		if !utf8.Valid(line) || isUTF16 && bytes.ContainsRune(line, utf8.RuneError) {
			return fmt.Errorf("%s:%d: the line is not valid UTF-8 or UTF-16; save the log as UTF-8", name, number)
		}
		e, err := parseEvent(line)
		if first == nil {
			first = &e.time
		}
		if err == nil && e.time.Sub(*first) > longestSpan {
			err = fmt.Errorf("time %v is more than 250 years after the first event", e.time)
		}
		if err == nil {
			err = play(e, e.time.Sub(*first))
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than %d bytes", name, number, longestLine)
	} else if err != nil {
		return fmt.Errorf("%s:%d: %w", name, number, err)
	}
	return nil
}

// splitLines is like bufio.ScanLines, but also ends a line at a lone carriage return.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	line, _, _ = bytes.Cut(data, []byte("\n"))
	if i := bytes.IndexByte(line, '\r'); i >= 0 && i+1 < len(line) {
		return i + 1, line[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// replacementCharacter matches a U+FFFD that is really in the log. Package json also
// writes one in place of a bad escape.
var replacementCharacter = regexp.MustCompile(`(?i)\x{fffd}|\\ufffd`)

func parseEvent(line []byte) (event, error) {
	var fields struct{ Time, Partition, Key *string }
	if err := json.Unmarshal(line, &fields); err != nil {
		return event{}, fmt.Errorf(`want an object with the strings "time", "partition" and "key": %w`, err)
	}
	switch {
	case fields.Time == nil:
		return event{}, errors.New(`"time" is missing`)
	case fields.Partition == nil:
		return event{}, errors.New(`"partition" is missing`)
	case fields.Key == nil:
		return event{}, errors.New(`"key" is missing`)
	case strings.ContainsRune(*fields.Partition+*fields.Key, utf8.RuneError) && !replacementCharacter.Match(line):
		return event{}, errors.New(`"partition" or "key" has a \u escape that is not a valid character`)
	}
	// RFC 3339 allows lower case, and a space before the hour; Go's layout does not.
	text := strings.Replace(strings.ToUpper(strings.TrimSpace(*fields.Time)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} { // The second is strftime's %z.
		if at, err := time.Parse(layout, text); err == nil {
			return event{at, *fields.Partition, *fields.Key}, nil
		}
	}
	return event{}, fmt.Errorf("time %q is not RFC 3339, such as 2024-03-01T09:00:00Z", *fields.Time)
}
