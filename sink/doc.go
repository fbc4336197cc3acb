// Package sink pushes values into a Flux from any goroutine.
//
// A [Sink] has a buffer of fixed size. When it is full, [Sink.Emit] waits and
// [Sink.TryEmit] refuses, so a value is either accepted or an error to its caller.
// The three kinds differ in who gets a value: [NewMulticast], [NewUnicast] and
// [NewReplay].
//
// A sink has no goroutine, so it works in virtual time. Values are delivered, one
// at a time, by a goroutine that is emitting or requesting. A call may therefore
// run the subscriber, with other callers' values too; to keep that off a caller,
// follow the sink with operators.PublishOn.
package sink
