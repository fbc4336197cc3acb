// Package virtualtime runs pipelines and handlers on a clock that a test controls.
// Hours pass in microseconds, and the result is the same on every run.
//
// [Run] puts a test in virtual time, and [Simulate] a program. Inside Run, [Verify] checks a
// Flux step by step, and [Marbles] checks it against a diagram. A [Publisher] is a source for
// a test to drive. [Explore] repeats a test under many orders of its tasks. A task is a piece
// of work that Sluice starts, such as the function of flux.Go or of a timer.
//
// The clock is that of a testing/synctest bubble. It moves when every goroutine is blocked,
// so time.Sleep, context.WithTimeout, channels and goroutines are all in virtual time, and
// production code is tested unchanged. Under the context that Run gives:
//
//   - tasks start one at a time, by due time and then in order of arrival. Goroutines that
//     the user's own timers or channels wake at one instant go first, in Go's order;
//   - each scheduler.Pool keeps its limits, and a size that follows GOMAXPROCS assumes
//     four cores;
//   - the random jitter of retries is seeded;
//   - a wait in Sluice that could never end fails with [ErrStuck].
//
// The clock stands still while a goroutine waits for a mutex, a socket, or a channel that was
// made outside the bubble. If that lasts, the test fails and says where.
package virtualtime
