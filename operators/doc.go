// Package operators has the functions that make one Flux from another, under the names
// that they have in Java's Project Reactor. Join them with flux.Pipe, or with
// Flux.Transform when the type of the values stays the same. An operator that takes no
// function or value of that type needs it spelt out, as in Take[int](3).
//
// The source of an operator is the Flux that it is applied to, and the result is the
// Flux that it returns. An inner Flux is one that your function makes from a value. To
// play a Flux is to subscribe to it and pass on its values.
//
// Each operator's comment has a diagram, and says how it treats demand and endings.
// Package flux explains the terms and the diagrams. Unless the comment says otherwise, an
// operator passes an error on at once, discarding what it holds and cancelling its other
// inputs, and a panic in its function is such an error.
//
// In those notes, a value is owed if it has been requested and not yet emitted. A value
// falls due when its time to be emitted comes. A source is read without limit if it is
// asked for all its values, so that a slow subscriber does not slow it.
//
// Behaviour is checked against recordings of Reactor. It differs on purpose in a few
// cases, most of them where Reactor would hang or lose a value; docs/porting.md lists them.
package operators
