// Package scheduler says where work runs and when.
//
// Where is a [Scheduler]: [Immediate] for the calling goroutine, [NewParallel]
// for work that never blocks, and [NewBounded] for work that does. A pool starts
// goroutines on demand and holds none while idle, so there is nothing to close.
//
// When is the clock, which travels in the context. It is real time unless
// [WithClock] or package virtualtime has put another there. Code that uses
// [Now], [AfterFunc], [Sleep] and [Await] in place of package time and a bare
// channel receive runs unchanged on any of them.
package scheduler
