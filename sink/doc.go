// Package sink lets ordinary code, on any goroutine, push values into a Flux.
//
// The kinds of [Sink] differ in who gets a value, and in what a slow subscriber does
// to the producer:
//
//   - [NewUnicast] has one subscriber, and [NewMulticast] has any number. [NewReplay]
//     also gives a newcomer the latest values. These three lose nothing. They have a
//     buffer of fixed size, and when it is full [Sink.Emit] waits and [Sink.TryEmit]
//     refuses.
//   - [NewBroadcast] never holds up the producer. A subscriber that falls behind loses
//     its oldest values.
//   - [NewOne] carries a single result to everyone who asks, before or after it is known.
//
// Except in a broadcast sink, values are delivered, one at a time, by a goroutine that
// is emitting or requesting. A call of Emit may therefore run the subscribers, even with
// other callers' values. To keep that work off the caller, follow the sink with
// operators.PublishOn.
//
// Subscribing and cancelling take the same time however many subscribers there are.
// Every kind works in virtual time.
package sink
