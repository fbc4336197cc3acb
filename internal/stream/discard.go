package stream

import "github.com/sluice/sluice/internal/env"

// Discard reports a value that will not be delivered.
func Discard[T any](e *env.Env, v T) {
	if e.Discard != nil {
		e.Discard(e, v)
	}
}

// Skip deals with a value that a user's function failed on. If OnErrorContinue
// covers the stage it returns true, and the stage should ask for another.
func Skip[T any](e *env.Env, err error, v T) bool {
	if e.Skip == nil {
		Discard(e, v)
		return false
	}
	e.Skip(err, v)
	return true
}
