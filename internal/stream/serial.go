package stream

import (
	"sync/atomic"

	"github.com/sluice/sluice/internal/env"
)

// Serial lets a terminal signal come from any goroutine while values pass on
// another. Whoever gets true from Leave or End sends it. The zero value is ready.
type Serial struct {
	state atomic.Int32
	err   atomic.Pointer[error]
}

const (
	ending  = 1
	passing = 2 // added for each value in progress
)

// Enter reports whether a value may pass. If so, Leave must follow it.
func (s *Serial) Enter() bool {
	for {
		state := s.state.Load()
		if state&ending != 0 {
			return false
		}
		if s.state.CompareAndSwap(state, state+passing) {
			return true
		}
	}
}

// Leave reports whether a terminal signal was waiting for the value.
func (s *Serial) Leave() bool { return s.state.Add(-passing) == ending }

// End records the first terminal signal, and reports whether it can be sent now. It drops any later one.
func (s *Serial) End(e *env.Env, err error) bool {
	if !s.err.CompareAndSwap(nil, &err) {
		e.DropError(err)
		return false
	}
	return s.state.Or(ending) == 0
}

// Err is what End recorded: nil for completion.
func (s *Serial) Err() error { return *s.err.Load() }
