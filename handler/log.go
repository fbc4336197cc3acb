package handler

import (
	"errors"
	"log/slog"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

// Messages are constant. What a user wrote goes in attributes, which slog quotes.

// write keeps a panic in the user's slog.Handler from breaking the bookkeeping.
func (r *run) write(level slog.Level, message string, attrs ...slog.Attr) {
	_ = try(func() { r.log.LogAttrs(r.ctx, level, message, attrs...) })
}

func (r *run) logs(level slog.Level) (enabled bool) {
	var ignored error
	defer flux.Recover(&ignored)
	return r.log.Enabled(r.ctx, level)
}

func (r *run) about(e *event, level slog.Level, message string, attrs ...slog.Attr) {
	if r.logs(level) {
		r.write(level, message, append([]slog.Attr{slog.String("event", r.identify(e))}, attrs...)...)
	}
}

func (r *run) identify(e *event) string {
	id := e.keys.partition
	if r.keyed {
		id += "/" + e.keys.debounce
	}
	if r.user.logIdentifier != nil {
		r.protect("LogIdentifier", func() { id = r.user.logIdentifier(e) })
	}
	return id
}

// errorAttr is the error, with the stack if it is a panic.
func errorAttr(err error) slog.Attr {
	var panicked *flux.PanicError
	_ = try(func() { errors.As(err, &panicked) }) // The Unwrap of a nil pointer panics.
	if panicked != nil {
		return slog.Group("", "error", err, "stack", string(panicked.Stack))
	}
	return slog.Any("error", err)
}

func (r *run) logStart() { r.write(slog.LevelInfo, "initialising debouncing parallel flux") }

func (r *run) logEmitted(e *event) { r.about(e, slog.LevelDebug, "emitted event") }

func (r *run) logRefused(e *event, err error) {
	r.about(e, slog.LevelWarn, "refused event", errorAttr(err))
}

func (r *run) logGroup(kind groupKind, key string, created bool, total int64) {
	if !r.logs(slog.LevelDebug) {
		return
	}
	message := [...]string{partitions: "terminated partition flux", debounceKeys: "terminated debounce flux"}[kind]
	if created {
		message = [...]string{partitions: "created partition flux", debounceKeys: "created debounce flux"}[kind]
	}
	r.write(slog.LevelDebug, message, slog.String("key", key), slog.Int64("total", total))
}

func (r *run) logSkipped(e *event) {
	r.about(e, slog.LevelDebug, "skipped event, as the handler is disabled")
}

func (r *run) logProcessing(e *event, lag time.Duration) {
	r.about(e, slog.LevelInfo, "processing event", slog.Duration("lag", lag))
	if lag > r.props.MaxAllowedLag {
		r.about(e, slog.LevelWarn, "handler is lagging", slog.Duration("lag", lag))
	}
}

func (r *run) logProcessed(e *event, attempt Attempt) {
	if attempt.Err != nil {
		return
	}
	took := slog.Duration("took", attempt.Duration)
	r.about(e, slog.LevelDebug, "processed event", took)
	if limit := r.props.DebounceTime; limit > 0 && attempt.Duration > limit {
		r.about(e, slog.LevelWarn, "handler is too slow", took)
	}
}

func (h *handling) logRetry(signal operators.RetrySignal) {
	h.run.about(h.event, slog.LevelWarn, "retrying event", slog.Int("retry", signal.TotalRetries+1), errorAttr(signal.Failure))
}

func (r *run) logFailed(e *event, attempts int, err error) {
	r.about(e, slog.LevelError, "event failed", slog.Int("attempts", attempts), errorAttr(err))
}

func (r *run) logAbandoned(count int, cause error) {
	if count > 0 {
		r.write(slog.LevelWarn, "abandoned events", slog.Int("count", count), errorAttr(cause))
	}
}

func (r *run) logPanic(hook string, err error) {
	r.write(slog.LevelError, "hook panicked", slog.String("hook", hook), errorAttr(err))
}

func (r *run) logUnexpected(err error, _ any) {
	if !r.ended() { // The source's own error reaches every partition.
		r.write(slog.LevelError, "unexpected error in the pipeline", errorAttr(err))
	}
}
