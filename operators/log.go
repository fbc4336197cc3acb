package operators

import (
	"context"
	"log/slog"

	"github.com/sluice/sluice/flux"
)

// Log writes a record for every signal that passes, in either direction, with name
// as the attribute "flux". An error is logged at level Error and the rest at Info.
// A nil logger means [slog.Default].
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: with the source.
//
// Reactor: Flux.log.
func Log[T any](logger *slog.Logger, name string) flux.Operator[T, T] {
	return LogAt[T](logger, slog.LevelInfo, name)
}

// LogAt is [Log] at another level. Below Info, errors are logged at that level too, so
// that a stage which is there for debugging stays silent when debugging is off.
//
//	source: -a-b-|
//	result: -a-b-|
//
// Demand: passed on.
//
// Termination: with the source.
//
// Reactor: Flux.log with a Level.
func LogAt[T any](logger *slog.Logger, level slog.Level, name string) flux.Operator[T, T] {
	errorLevel := level
	if level >= slog.LevelInfo {
		errorLevel = max(level, slog.LevelError)
	}
	return stateful(func(ctx context.Context) flux.Operator[T, T] {
		log := logger
		if log == nil {
			log = slog.Default()
		}
		log = log.With("flux", name)
		log.Log(ctx, level, "subscribe")
		others := tapped[T](&taps{
			request: func(n int64) { log.Log(ctx, level, "request", "n", n) },
			before: func(ending Ending, err error) {
				if err != nil {
					log.Log(ctx, errorLevel, ending.String(), "error", err)
				} else {
					log.Log(ctx, level, ending.String())
				}
			},
		})
		return flux.Compose(DoOnNext(func(v T) { log.Log(ctx, level, "next", "value", v) }), others)
	})
}
