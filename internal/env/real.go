package env

import (
	"context"
	"math/rand/v2"
	"runtime"

	"github.com/benbjohnson/clock"
)

// system is the runtime of a context that names none. It has no state.
var system = Real(clock.New())

// Real returns the runtime that uses goroutines and tells the time by c.
func Real(c clock.Clock) Runtime { return realRuntime{c} }

type realRuntime struct{ clock.Clock }

func (r realRuntime) NewTimers(p *Pipeline) Timers {
	return &realTimers{clock: r.Clock, pipeline: p, origin: r.Now(), alarmDue: Never}
}

func (realRuntime) Submit(p *Pool, task Task, refusable bool) bool { return p.submit(task, refusable) }

func (realRuntime) Go(unlimited *Pool, task Task) { unlimited.submit(task, false) }

func (realRuntime) Await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
		if !Closed(done) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (realRuntime) Watch(ctx context.Context, fn func()) func() bool {
	return context.AfterFunc(ctx, fn)
}

func (realRuntime) KeepPlace() func() { return func() {} }

func (realRuntime) Calling(Func) {}

func (realRuntime) Cores() int { return runtime.GOMAXPROCS(0) }

func (realRuntime) Random() float64 { return rand.Float64() } //nolint:gosec // Jitter is no secret.
