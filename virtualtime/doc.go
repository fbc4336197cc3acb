// Package virtualtime runs pipelines and handlers on a clock that a test controls.
// Hours pass in microseconds, and the result is the same on every run.
//
// [Verify] checks a Flux step by step, and [Marbles] checks it against a diagram. A
// [Publisher] is a source for a test to drive. [Run] gives a test the clock itself,
// and [Explore] repeats such a test under many orders of its tasks. A task is a piece
// of work that Sluice starts, such as the function of flux.Go or of a timer.
//
// The clock travels in a context, so production code is tested unchanged and tests
// can run in parallel. Under that context:
//
//   - tasks start one at a time, by due time and then in order of arrival;
//   - each scheduler.Pool keeps its limits, and a size that follows GOMAXPROCS assumes
//     four cores;
//   - the random jitter of retries is seeded;
//   - scheduler.Sleep and scheduler.Await park a task, which means that it waits while
//     others run. In the test's own goroutine they move the clock, and so do Collect,
//     Emit and Shutdown. A wait that could never end fails with [ErrStuck].
//
// # Modes
//
// By default, code may wait only in Sluice. If it uses channels, goroutines of its own,
// time.Sleep or context.WithTimeout, run the test inside synctest.Test and give the
// option [InBubble]. Real sockets, and a mutex that is held across a wait, are outside
// virtual time in both modes.
package virtualtime
