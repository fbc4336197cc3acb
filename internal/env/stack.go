package env

import (
	"reflect"
	"runtime"
)

// calledFrom reports whether fn, which must not be inlined, is on the caller's
// stack. A context cannot tell us that, because users pass it between goroutines.
// It takes about a microsecond, so it is asked only by a caller that is going to block.
func calledFrom[F any](fn F) bool {
	entry := reflect.ValueOf(fn).Pointer()
	var frames [64]uintptr
	for skip := 0; ; skip += len(frames) {
		n := runtime.Callers(skip, frames[:])
		for _, next := range frames[:n] {
			if caller := runtime.FuncForPC(next - 1); caller != nil && caller.Entry() == entry {
				return true
			}
		}
		if n < len(frames) {
			return false
		}
	}
}
