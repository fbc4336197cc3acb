package env

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
)

// maxDroppedErrors bounds what a pipeline that runs for months keeps for its terminal.
const maxDroppedErrors = 16

// Copies is part of each error that must never go unseen: a panic, or a failure to release
// a resource. Such an error gives it out through its As method. It counts the extra copies that stages
// with several subscribers have passed on, so that the error is reported only if all are dropped.
type Copies struct{ extra atomic.Int32 }

// As is for the As method of the error that has c.
func (c *Copies) As(target any) bool {
	found, ok := target.(**Copies)
	if ok {
		*found = c
	}
	return ok
}

// eachFailure calls fn with each of the errors joined in err that must not go unseen.
func eachFailure(err error, fn func(failure error, copies *Copies)) {
	for part := err; part != nil; part = errors.Unwrap(part) {
		switch part := part.(type) { //nolint:errorlint // This is the walk that errors.As makes.
		case interface{ Unwrap() []error }:
			for _, joined := range part.Unwrap() {
				eachFailure(joined, fn)
			}
		case interface{ As(any) bool }:
			if copies := (*Copies)(nil); part.As(&copies) {
				fn(err, copies)
				return
			}
		}
	}
}

// CopyError notes that a stage is passing err on n more times than it received it.
func CopyError(err error, n int) {
	eachFailure(err, func(_ error, copies *Copies) {
		copies.extra.Add(int32(max(n, 0))) //nolint:gosec // Two billion subscribers do not fit in memory.
	})
}

// DropError is called with an ending that has no subscriber left to go to. If it must not
// go unseen, the terminal returns it, or else it is logged. The cause of the pipeline's
// context is no failure of this pipeline's.
func (e *Env) DropError(err error) {
	eachFailure(err, func(failure error, copies *Copies) {
		if errors.Is(context.Cause(e), failure) || copies.extra.Add(-1) >= 0 {
			return
		}
		if copies.extra.Add(1); !e.Pipeline.keepForTerminal(failure) {
			slog.ErrorContext(e, "flux: a function failed, and no subscriber was left to be told", "error", failure)
		}
	})
}

func (p *Pipeline) keepForTerminal(err error) bool {
	p.mu.Lock()
	heir, kept := p.heir, p.awaited && len(p.dropped) < maxDroppedErrors
	if kept {
		p.dropped = append(p.dropped, err)
	}
	p.mu.Unlock()
	return kept || heir != nil && heir.keepForTerminal(err)
}

// Result returns ending, joined to the errors that were dropped. Any later one is logged.
func (p *Pipeline) Result(ending error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.awaited = false; len(p.dropped) == 0 {
		return ending
	}
	return errors.Join(append([]error{ending}, p.dropped...)...)
}
