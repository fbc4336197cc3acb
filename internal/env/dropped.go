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
// a resource. Such an error gives it to [errors.As]. It counts the extra copies that stages
// with several subscribers have passed on, so that the error is reported only if all are dropped.
type Copies struct{ extra atomic.Int32 }

func (*Copies) Error() string { return "" } // errors.As looks only for errors.

// As is for the As method of the error that has c.
func (c *Copies) As(target any) bool {
	found, ok := target.(**Copies)
	if ok {
		*found = c
	}
	return ok
}

func copiesOf(err error) *Copies {
	if err == nil {
		return nil
	}
	copies, _ := errors.AsType[*Copies](err)
	return copies
}

// CopyError notes that a stage is passing err on n more times than it received it.
func CopyError(err error, n int) {
	if copies := copiesOf(err); copies != nil && n > 0 {
		copies.extra.Add(int32(n)) //nolint:gosec // Two billion subscribers do not fit in memory.
	}
}

// DropError is called with an ending that has no subscriber left to go to. If it must not
// go unseen, the terminal returns it, or else it is logged.
func (e *Env) DropError(err error) { e.dropUnlessCause(e, err) }

// dropUnlessCause ignores the cause of ctx. A function that returns it has not failed anew.
func (e *Env) dropUnlessCause(ctx context.Context, err error) {
	copies := copiesOf(err)
	if copies == nil || copies == copiesOf(context.Cause(ctx)) || copies.extra.Add(-1) >= 0 {
		return
	}
	if copies.extra.Add(1); !e.Pipeline.keepForTerminal(err) {
		slog.ErrorContext(e, "flux: a function failed, and no subscriber was left to be told", "error", err)
	}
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
