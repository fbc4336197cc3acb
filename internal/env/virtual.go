package env

import (
	"context"
	"time"
)

// Virtual is a Runtime that runs tasks in an order of its own. It needs to know more
// about what they wait for than real time does.
type Virtual interface {
	Runtime
	// Sleep is Await for a channel that is closed once d has passed.
	Sleep(ctx context.Context, d time.Duration) error
	// Track is told of each context that WithCancel makes, so that it need not poll it.
	// The result is called after each call of the cancel function.
	Track(ctx, parent context.Context) (cancelled func())
	// HasChannels reports whether a task may block on a channel.
	HasChannels() bool
	// KeepPlace implements the function of that name, if HasChannels is true.
	KeepPlace() (rejoin func())
}

// SleepVirtually is Await for v.Sleep, where v is the runtime of ctx.
func SleepVirtually(ctx context.Context, v Virtual, d time.Duration) error {
	return block(ctx, func(Runtime) error { return v.Sleep(ctx, d) })
}

// GoOnChannel runs a task that blocks on a user's channel, on a goroutine of its own.
// That is outside virtual time, unless virtual time has channels.
func GoOnChannel(r Runtime, task Task) {
	if v, ok := r.(Virtual); ok && !v.HasChannels() {
		go task.Run()
	} else {
		r.Go(task)
	}
}

// KeepPlace is called before a goroutine of Sluice's blocks on a user's channel, and
// rejoin when it has woken. If virtual time has channels, rejoin waits for the
// goroutine's turn, so that it does not race with whoever woke it.
func KeepPlace(r Runtime) (rejoin func()) {
	if TakesTurns(r) {
		return r.(Virtual).KeepPlace()
	}
	return func() {}
}

// TakesTurns reports whether [KeepPlace] does anything on r.
func TakesTurns(r Runtime) bool {
	v, ok := r.(Virtual)
	return ok && v.HasChannels()
}
