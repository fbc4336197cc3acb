// Package flux defines the typed stream that the rest of Sluice works on, with
// its sources and the terminals that consume it.
//
// Values come in through a channel ([FromChan]), a sink or another source, pass
// through operators joined by [Pipe], and leave through a channel ([Flux.Chan]),
// an iterator ([Flux.All]) or a callback ([Flux.ForEach]). In between, stages call
// each other directly: there is no goroutine or channel per stage.
//
// # Terms
//
// A [Flux] is cold: it describes work, and each subscription does that work anew.
// A subscription sends values, one at a time, and then at most one ending:
// completion or an error.
//
// Demand is how many values a subscriber has requested and not yet received. No
// stage sends a value without demand, which is how a slow consumer slows its
// source. An ending needs no demand. To prefetch is to request values ahead of
// demand and queue them.
//
// A pipeline is everything that one call of [Flux.Subscribe] starts. Its context
// reaches every stage and carries the clock. When the context ends, the pipeline
// is cancelled and the subscriber gets the context's cause as its error.
//
// To discard a value is to drop it after accepting it: on a cancel, an error or an
// overflow, or because an operator filters it out. [WithDiscard] sees each one.
//
// A panic in a function given to Sluice becomes a [*PanicError]. A bad argument
// panics at once, while the pipeline is being built.
//
// # Diagrams
//
// In a diagram each column is one tick of time. A letter or digit is a value,
// [ab] is a slice, | is completion, # an error and ! a cancel. Signals in
// parentheses share the tick of the opening parenthesis.
package flux
