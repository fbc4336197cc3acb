package virtualtime

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
)

// A kind of signal is its character in a diagram.
type kind string

const (
	onNext      kind = "a"
	onComplete  kind = "|"
	onError     kind = "#"
	onCancel    kind = "!"
	onSubscribe kind = "^"
	onAbort     kind = "?" // the probe stopped listening, which no expectation matches
)

func (k kind) ends() bool { return k != onNext && k != onSubscribe }

// A signal is something that happened to a subscription, or that a diagram says of one.
type signal[T any] struct {
	kind   kind
	at     time.Duration
	value  T
	symbol string // how a diagram shows the value
	err    error
}

func (s signal[T]) String() string {
	switch s.kind {
	case onNext:
		return "value " + show(s.value)
	case onComplete:
		return "completion"
	case onError:
		if s.err == nil {
			return "an error"
		}
		if panicked, ok := errors.AsType[*flux.PanicError](s.err); ok {
			return fmt.Sprintf("error %q, from\n%s", s.err, panicked.Stack)
		}
		return fmt.Sprintf("error %q", s.err)
	case onCancel:
		return "a cancel"
	case onSubscribe:
		return "a subscription"
	default:
		return s.err.Error()
	}
}
