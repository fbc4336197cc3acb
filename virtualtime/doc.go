// Package virtualtime runs pipelines and handlers on a clock that a test controls.
// Hours pass in microseconds, and the result is the same on every run.
//
// [Verify] checks a Flux step by step, and [Marbles] checks it against a diagram. A
// [Publisher] is a source for a test to drive. [Run] gives a test the clock itself,
// and [Explore] repeats such a test under many orders of its tasks.
//
// The clock travels in a context, so production code is tested unchanged and tests
// can run in parallel. Under that context:
//
//   - timers and tasks run one at a time, by due time and then in order of arrival;
//   - each scheduler.Pool has a stand-in with the same limits, and a size that
//     follows GOMAXPROCS assumes four cores;
//   - retry jitter is seeded;
//   - scheduler.Sleep and scheduler.Await park a task while others run. In the
//     test's own goroutine they drive the clock, so Collect, Emit and Shutdown just
//     work, and fail with [ErrStuck] where they would otherwise hang.
//
// Channels, time.Sleep, context.WithTimeout and goroutines of your own are outside
// virtual time. For those, use the real schedulers inside testing/synctest.
package virtualtime
