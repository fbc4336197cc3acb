package handler

import (
	"context"
	"log/slog"

	"github.com/sluice/sluice/flux"
)

// A logbook is the part of logging that all the runs of a Pipeline share.
type logbook struct {
	out           *slog.Logger
	keyed         bool // there is a DebounceKey
	logIdentifier func(*event) string
	warnings      summariser
}

// A logger writes the log of one run, and calls the user's hooks, whose panics it
// logs. It must not be used under the run's lock.
//
// Messages are constant. What a user wrote goes in attributes, which slog quotes.
type logger struct {
	*logbook
	ctx            context.Context //nolint:containedctx // It is the subscription's.
	beforeUserCode func()
	onGoexit       func() // called if the user's code ends the goroutine
}

// open and close mark the life of a run, outside which it may leave no timer.
func (l *logger) open() {
	l.warnings.open()
	l.write(slog.LevelInfo, "initialising debouncing parallel flux")
}

func (l *logger) close() { l.writeWarnings(l.warnings.close()) }

func (l *logger) enabled(level slog.Level) (enabled bool) {
	var ignored error
	defer flux.Recover(&ignored)
	return l.out.Enabled(l.ctx, level)
}

// write drops the panic of a slog.Handler, as there is nowhere to log it.
func (l *logger) write(level slog.Level, message string, attrs ...slog.Attr) {
	_ = l.guard(func() { l.out.LogAttrs(l.ctx, level, message, attrs...) })
}

// about logs a message that names e. Warnings are summarised if there are many.
func (l *logger) about(e *event, level slog.Level, message string, attrs ...slog.Attr) {
	if !l.enabled(level) {
		return
	}
	named := append([]slog.Attr{slog.String("event", l.identify(e))}, attrs...)
	if level == slog.LevelWarn {
		l.writeWarnings(l.warnings.add(l.ctx, warning{message, named}, l.writeWarnings))
	} else {
		l.write(level, message, named...)
	}
}

func (l *logger) writeWarnings(warnings []warning) {
	for _, w := range warnings {
		l.write(slog.LevelWarn, w.message, w.attrs...)
	}
}

// identify returns the name of e in logs, errors and the Status.
func (l *logger) identify(e *event) string {
	id := e.keys.partition
	if l.keyed {
		id += "/" + e.keys.debounce
	}
	if l.logIdentifier != nil {
		l.protect("LogIdentifier", func() { id = l.logIdentifier(e) })
	}
	return id
}

// protect calls a user's hook, and logs its panic.
func (l *logger) protect(hook string, call func()) {
	if err := l.guard(call); err != nil {
		l.write(slog.LevelError, "hook panicked", slog.String("hook", hook), errorAttr(err))
	}
}

// guard is try that also notices runtime.Goexit.
func (l *logger) guard(call func()) error {
	l.beforeUserCode()
	returned := false
	defer func() {
		if !returned {
			l.onGoexit()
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

// errorAttr is the error, with the stack if it is a panic.
func errorAttr(err error) slog.Attr {
	if panicked, _ := findError[*flux.PanicError](err); panicked != nil {
		return slog.Group("", "error", err, "stack", string(panicked.Stack))
	}
	return slog.Any("error", err)
}
