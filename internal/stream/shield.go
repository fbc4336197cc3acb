package stream

// A deferred recover for each value is a third of the cost of Map, Filter or Reduce.
// So a source that emits in a loop recovers once for the whole loop, on behalf of the
// unbroken run of such stages below it. None of them has anything left to do after
// passing a value on, so a panic may unwind them.

// A Shieldable stage can leave the panic of its function to the source.
type Shieldable interface {
	// Below returns the subscriber that the stage calls with each value, or nil.
	Below() any
	// InCall reports whether the stage has called its function, which has not returned.
	InCall() bool
	// Panicked deals with what recover returned after that call.
	Panicked(recovered any)
}

// A Shielding Subscription is that of a source which recovers, as [RecoverBelow] does.
type Shielding interface{ Below() any }

// A Shield is a Shieldable stage's record of the call that it is making.
type Shield[T any] struct {
	Input    T
	Calling  bool
	Shielded bool // the source recovers, so the stage need not
}

// InCall implements Shieldable.
func (s *Shield[T]) InCall() bool { return s.Calling }

// TakeInput forgets the call, which has panicked, and returns its argument.
func (s *Shield[T]) TakeInput() T {
	s.Calling = false
	return s.Input
}

// Shields reports whether up belongs to a source that recovers for stage.
func Shields(up Subscription, stage Shieldable) bool {
	source, ok := up.(Shielding)
	return ok && findBelow(source, func(s Shieldable) bool { return s == stage }) != nil
}

// RecoverBelow is deferred by a source's loop, which sets *returned at its end. After
// a panic that it has dealt with, the source goes on with its next value.
func RecoverBelow(source Shielding, returned *bool) {
	if *returned {
		return
	}
	if stage := findBelow(source, Shieldable.InCall); stage != nil {
		stage.Panicked(recover())
	}
}

func findBelow(source Shielding, match func(Shieldable) bool) Shieldable {
	for stage, ok := source.Below().(Shieldable); ok; stage, ok = stage.Below().(Shieldable) {
		if match(stage) {
			return stage
		}
	}
	return nil
}
