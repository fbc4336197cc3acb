// Package flux defines the typed stream that the rest of Sluice works on, with
// its sources and the terminals that consume it.
//
// Values come from a source, such as a blocking call ([Go]), a loop ([Generate]) or a
// channel ([FromChan]). They pass through operators joined by [Pipe], and leave through
// a terminal: a slice ([Flux.Collect]), a channel ([Flux.Chan]), an iterator ([Flux.All])
// or a callback ([Flux.ForEach]). A running operator is a stage. Stages call each other
// directly, so there is no goroutine or channel for each.
//
// Any function that is given to Sluice may block. It holds up its own goroutine, and
// whatever that goroutine would do next. It does not delay a timer, a timeout, a cancel,
// or a value that is already past it.
//
// # Terms
//
// A [Flux] is cold, which means that it only describes work. Each subscription does
// that work anew.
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
// To play a Flux is to subscribe to it and pass on its values. The stages above a stage
// are those nearer the source, and the stages below it are nearer the terminal.
//
// To discard a value is to drop it after accepting it: on a cancel, an error or an
// overflow, or because an operator filters it out. [WithDiscard] sees each one.
//
// A panic in a function given to Sluice becomes a [*PanicError]. A bad argument
// panics at once, while the pipeline is being built.
//
// # Diagrams
//
// In a diagram each column is one tick of time. A letter or digit is a value, [ab] is a
// slice, | is completion, # an error and ! a cancel. A signal is a value or an ending.
// Signals in parentheses share the tick of the opening parenthesis.
//
// Under a diagram, the note on demand says how much is requested from the source. "Passed
// on" means exactly what the subscriber requested. The note on termination says how the
// Flux ends. The last note gives the name in Project Reactor, the Java library that
// Sluice follows.
package flux
