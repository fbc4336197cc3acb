package env

import (
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"time"
)

// warnAfter is how long a pipeline waits in silence for a function that should have returned.
const warnAfter = 30 * time.Second

// A Func stands for a user's function in a warning. The zero Func stands for any.
type Func uintptr

// FuncOf returns the Func for fn, which must be a function.
func FuncOf[F any](fn F) Func { return Func(reflect.ValueOf(fn).Pointer()) }

func (f Func) String() string {
	fn := runtime.FuncForPC(uintptr(f))
	if fn == nil {
		return "whichever other function of the pipeline is still running"
	}
	file, line := fn.FileLine(fn.Entry())
	return fmt.Sprintf("%s (%s:%d)", fn.Name(), file, line)
}

// WaitFor says that a terminal, a place or a release cannot go on until fn has returned.
// Go cannot stop a goroutine, so if that takes long, all that Sluice can do is to say so.
func (e *Env) WaitFor(fn Func) (returned func()) {
	if e.Scope == nil {
		return func() {}
	}
	unlist := e.Pipeline.waits.Add(fn)
	timer := &Timer{Task: TaskFunc(e.warnOfWaits), Background: true}
	e.After(timer, warnAfter)
	return func() {
		e.Timers.Stop(timer)
		unlist()
	}
}

// warnOfWaits names all the pipeline's waits in one warning, as they often begin together.
func (e *Env) warnOfWaits() {
	p, now := e.Pipeline, e.Timers.Elapsed()
	p.mu.Lock()
	due := now >= p.nextWarning
	if due {
		p.nextWarning = Later(now, warnAfter)
	}
	p.mu.Unlock()
	if names := p.waits.Strings(); due && len(names) > 0 {
		slog.WarnContext(e, "flux: a pipeline is still waiting for a function to return; it should return once its context has ended",
			"waited", warnAfter, "for", names)
	}
}
