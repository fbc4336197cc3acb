// Package scheduler says where work runs and when.
//
// A [Scheduler] decides where: [Immediate] uses the calling goroutine, [NewParallel]
// is a pool for computing, and [NewBounded] is a pool for work that waits. A pool starts
// goroutines on demand and holds none while idle, so there is nothing to close.
//
// The clock decides when, and it travels in the context. It is real time unless
// [WithClock] or package virtualtime has put another there. Code that uses
// [Now], [AfterFunc], [Sleep] and [Await] in place of package time and a bare
// channel receive runs unchanged on any of them.
package scheduler
