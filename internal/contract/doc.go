// Package contract checks a Flux against the rules of Reactive Streams and
// Sluice's own: a panic or a Goexit becomes an error, a function that blocks holds up
// no timer or cancel, none runs after a terminal or a release, and no goroutine, timer or
// value leaks.
//
// A [Row] builds the Flux from the parts of a [Kit], and [Run] puts it through
// every rule. Each rule is tried through Flux.Subscribe, and also through
// Flux.Attach, where no guard hides a stage's faults. All of it runs on real
// goroutines in a testing/synctest bubble, which fails if one is left.
package contract
