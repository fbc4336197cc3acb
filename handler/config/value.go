package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// into returns a function that parses a value and, if it is good, stores it.
func into[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		v, err := parse(value)
		if err == nil {
			*field = v
		}
		return err
	}
}

func parseBool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "on", "yes", "1":
		return true, nil
	case "false", "off", "no", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.80q is not true, false, on, off, yes, no, 1 or 0", value)
}

func parseInt(value string) (int, error) {
	digits, base := value, 10 // A leading zero does not mean octal.
	if hex, ok := strings.CutPrefix(strings.ToLower(value), "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseInt(digits, base, 0)
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%.80q is out of range", value)
	} else if err != nil {
		return 0, fmt.Errorf("%.80q is not a whole number", value)
	}
	return int(n), nil
}

func parseAtLeast(least int) func(string) (int, error) {
	return func(value string) (int, error) {
		n, err := parseInt(value)
		if err == nil && n < least {
			err = fmt.Errorf("must be at least %d, got %d", least, n)
		}
		return n, err
	}
}

var (
	bareNumber = regexp.MustCompile(`^[-+]?\d+$`)
	// This matches ISO 8601, and with no "p" Spring's whole days, as in 2d.
	withDays = regexp.MustCompile(`^\+?p?(?:(\d+)d)?(?:t((?:\d+h)?(?:\d+m)?(?:\d+(?:[.,]\d*)?s)?))?$`)
)

// parseDuration reads Spring's two styles, and Go's. It takes out the days, which
// Go has no unit for, and leaves the rest to package time.
func parseDuration(value string) (time.Duration, error) {
	days, rest := "", strings.ToLower(value)
	if bareNumber.MatchString(rest) {
		rest += "ms"
	} else if m := withDays.FindStringSubmatch(rest); m != nil && m[1]+m[2] != "" {
		days, rest = m[1], cmp.Or(strings.ReplaceAll(m[2], ",", "."), "0")
	}
	const day = 24 * time.Hour
	n, daysErr := strconv.ParseInt(cmp.Or(days, "0"), 10, 64)
	d, err := time.ParseDuration(rest)
	if daysErr != nil || err != nil || n > int64((math.MaxInt64-max(d, 0))/day) {
		return 0, fmt.Errorf("%.80q is not a duration such as 500ms, 2s or PT2S, of at most 292 years", value)
	}
	return time.Duration(n)*day + d, nil
}
