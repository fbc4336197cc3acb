package env

import (
	"context"
	"math"
	"reflect"
	"time"
)

// Never is a due time that does not come.
const Never time.Duration = math.MaxInt64

// A Task is a unit of work for a pool or a timer. Stages implement it
// themselves, so that scheduling one allocates nothing.
type Task interface{ Run() }

// A Runtime is everything that differs between real and virtual time.
type Runtime interface {
	Now() time.Time
	Since(t time.Time) time.Duration
	// NewTimers returns the timers of p.
	NewTimers(p *Pipeline) Timers
	// Submit runs task on p. Only a refusable task is subject to the queue's cap.
	Submit(p *Pool, task Task, refusable bool) bool
	// Go runs task at once on a goroutine of its own, which may be one of unlimited that
	// has just finished another. Growing a new one's stack costs more than a short call.
	Go(unlimited *Pool, task Task)
	// Await waits until done is closed, or returns the reason that it gave up.
	Await(ctx context.Context, done <-chan struct{}) error
	// Watch calls fn once ctx has ended, unless stop is called first.
	Watch(ctx context.Context, fn func()) (stop func() bool)
	// KeepPlace is called before a goroutine of Sluice's uses a channel of the user's, and
	// rejoin afterwards. In virtual time rejoin waits for the goroutine's turn, so that it
	// does not race with the other end.
	KeepPlace() (rejoin func())
	// Calling says that the running task is about to call fn, which Sluice has wrapped in a
	// function of its own. Virtual time names the task by it.
	Calling(fn Func)
	// Cores is the number that sizes following GOMAXPROCS are based on.
	Cores() int
	// Random returns a number in [0, 1).
	Random() float64
}

// Timers start in order of due time and then of arrival. Each waits for the one
// before it, unless that one blocks.
type Timers interface {
	// Origin is the time from which due times are measured.
	Origin() time.Time
	// Elapsed is the monotonic time since Origin.
	Elapsed() time.Duration
	// Set makes t due at the given time, and reports whether it was pending.
	Set(t *Timer, due time.Duration) bool
	// Stop withdraws t, and reports whether it was pending.
	Stop(t *Timer) bool
	// Pending reports whether t is set. A timer's task uses it to notice that
	// the timer was set again after it had fired.
	Pending(t *Timer) bool
}

// An Orderly task can promise that it never blocks. No later timer then starts
// until it has returned, however long its goroutine waits for a core.
type Orderly interface{ NeverBlocks() bool }

// Later is t+d, at least t and at most Never.
func Later(t, d time.Duration) time.Duration {
	if d > Never-max(t, 0) {
		return Never
	}
	return t + max(d, 0)
}

// Await waits for done on the runtime of ctx.
func Await(ctx context.Context, done <-chan struct{}) error { return RuntimeOf(ctx).Await(ctx, done) }

// SameClock reports whether a and b tell the time by one clock.
func SameClock(a, b *Env) bool {
	// A user's clock may be of a type that cannot be compared.
	return !reflect.ValueOf(a.Runtime).Comparable() || a.Runtime == b.Runtime
}

// Closed reports whether done is closed.
func Closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
