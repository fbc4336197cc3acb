package flux

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/sluice/sluice/internal/env"
)

// Errors that operators wrap, for use with [errors.Is].
var (
	// ErrTimeout means that a value did not come in time. It also matches
	// [context.DeadlineExceeded].
	ErrTimeout error = timeoutError{}
	// ErrOverflow means that values came faster than they could be passed on.
	ErrOverflow = errors.New("overflow")
	// ErrRetriesExhausted means that a retry policy gave up. The error that
	// matches it also wraps the last failure.
	ErrRetriesExhausted = errors.New("retries exhausted")
	// ErrEmpty means that a Flux had no value where one was needed, as in BlockFirst.
	ErrEmpty = errors.New("flux: completed without a value")
)

type timeoutError struct{}

func (timeoutError) Error() string        { return "timeout" }
func (timeoutError) Timeout() bool        { return true }
func (timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// A PanicError is a panic in a function that was given to Sluice.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // the goroutine's stack at that moment

	copies env.Copies
}

func (p *PanicError) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Unwrap returns Value if it is an error.
func (p *PanicError) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

// As is how a pipeline recognises a panic that it must report, however it is wrapped.
func (p *PanicError) As(target any) bool { return p.copies.As(target) }

// Recover stores a panic in *err as a [*PanicError]. It must be deferred
// directly, as in: defer flux.Recover(&err).
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{Value: value, Stack: debug.Stack()}
	}
}

func try(fn func()) (err error) {
	defer Recover(&err)
	fn()
	return nil
}

// whyNoReturn is the error for a call that did not return, given what recover did.
func whyNoReturn(recovered any) error {
	if recovered == nil {
		return env.ErrGoexit
	}
	return &PanicError{Value: recovered, Stack: debug.Stack()}
}
