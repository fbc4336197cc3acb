// Package journal writes the log of a handler, and summarises its warnings.
package journal

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler/internal/ledger"
)

// A Logbook is the part of logging that all the runs of a Pipeline share.
type Logbook struct {
	Out           *slog.Logger
	Keyed         bool // there is a DebounceKey
	LogIdentifier func(*ledger.Event) string
	warnings      summariser
}

// A Journal writes the log of one run, and calls the user's hooks, whose panics it
// logs. It must not be used under the run's lock.
//
// Messages are constant. What a user wrote goes in attributes, which slog quotes.
type Journal struct {
	*Logbook
	ctx         context.Context //nolint:containedctx // It is the subscription's.
	beforeWrite func()
	onGoexit    func() // called if the user's code ends the goroutine
}

// New returns the Journal of a run.
func New(ctx context.Context, book *Logbook, beforeWrite, onGoexit func()) Journal {
	return Journal{book, ctx, beforeWrite, onGoexit}
}

// Open marks the start of a run, outside which it may leave no timer.
func (j *Journal) Open() {
	j.warnings.open()
	j.Write(slog.LevelInfo, "initialising debouncing parallel flux")
}

// Close marks its end, and writes the warnings that were suppressed.
func (j *Journal) Close() { j.writeWarnings(j.warnings.close()) }

// Enabled reports whether a message at that level would be written.
func (j *Journal) Enabled(level slog.Level) bool {
	var ignored error
	defer flux.Recover(&ignored)
	return j.Out.Enabled(j.ctx, level)
}

// Write drops the panic of a slog.Handler, as there is nowhere to log it.
func (j *Journal) Write(level slog.Level, message string, attrs ...slog.Attr) {
	j.beforeWrite()
	_ = j.guard(func() { j.Out.LogAttrs(j.ctx, level, message, attrs...) })
}

// About logs a message that names e. Warnings are summarised if there are many.
func (j *Journal) About(e *ledger.Event, level slog.Level, message string, attrs ...slog.Attr) {
	if !j.Enabled(level) {
		return
	}
	named := append([]slog.Attr{slog.String("event", j.Identify(e))}, attrs...)
	if level == slog.LevelWarn {
		j.writeWarnings(j.warnings.add(j.ctx, warning{message, named}, j.writeWarnings))
	} else {
		j.Write(level, message, named...)
	}
}

func (j *Journal) writeWarnings(warnings []warning) {
	for _, w := range warnings {
		j.Write(slog.LevelWarn, w.message, w.attrs...)
	}
}

// Identify returns the name of e in logs, errors and the Status.
func (j *Journal) Identify(e *ledger.Event) string {
	id := e.Keys.Partition
	if j.Keyed {
		id += "/" + e.Keys.Debounce
	}
	if j.LogIdentifier != nil {
		j.Protect("LogIdentifier", func() { id = j.LogIdentifier(e) })
	}
	return id
}

// Protect calls a user's hook, and logs its panic.
func (j *Journal) Protect(hook string, call func()) {
	if err := j.guard(call); err != nil {
		j.Write(slog.LevelError, "hook panicked", slog.String("hook", hook), ErrorAttr(err))
	}
}

// guard is try that also notices runtime.Goexit.
func (j *Journal) guard(call func()) error {
	returned := false
	defer func() {
		if !returned {
			j.onGoexit()
		}
	}()
	err := try(call)
	returned = true
	return err
}

func try(call func()) (err error) {
	defer flux.Recover(&err)
	call()
	return nil
}

// FindError is errors.AsType for a user's error, whose Unwrap may panic, as that of a
// nil pointer does.
func FindError[E error](err error) (found E, ok bool) {
	_ = try(func() { found, ok = errors.AsType[E](err) })
	return found, ok
}

// ErrorAttr is the error, with the stack if it is a panic.
func ErrorAttr(err error) slog.Attr {
	if panicked, _ := FindError[*flux.PanicError](err); panicked != nil {
		return slog.Group("", "error", err, "stack", string(panicked.Stack))
	}
	return slog.Any("error", err)
}
