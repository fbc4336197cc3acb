package stream

import "github.com/sluice/sluice/internal/env"

// A list is a source whose values are at hand: Just, FromSlice or Range, or a Map or Filter
// over one. It starts no work that anything must wait for, and a whole run of its values
// needs one recover, where each stage would need one for each value.

// ReadsLists reports whether a list may stand in for its stages. It may not if a hook has to
// be told of the values that they drop.
func ReadsLists(e *env.Env) bool { return e == nil || e.Discard == nil && e.Skip == nil }

// AttachList subscribes down to a list that is not empty. If At can panic, asError must
// make an error of what recover returns.
func AttachList[T any](list FluxSource[T], down Subscriber[T], asError func(any) error) {
	down.OnSubscribe(&listReader[T]{list: list, down: down, length: list.Len(), asError: asError})
}

type listReader[T any] struct {
	Emission
	list         FluxSource[T]
	down         Subscriber[T]
	next, length int
	asError      func(any) error
}

func (r *listReader[T]) Request(n int64) {
	for owed := r.Begin(n); owed > 0; owed = r.Subtract(owed) {
		switch err := r.emit(owed); {
		case err != nil:
			r.down.OnError(err)
		case r.Cancelled.Load():
		case r.next == r.length:
			r.down.OnComplete()
		default:
			continue
		}
		return
	}
}

func (r *listReader[T]) emit(owed int64) (err error) {
	reading := false
	defer func() {
		if reading {
			err = r.asError(recover())
		}
	}()
	list, down, next := r.list, r.down, r.next
	for ; owed > 0 && next < r.length && !r.Cancelled.Load(); next++ {
		reading = true
		v, ok := list.At(next)
		if reading = false; ok {
			owed--
			down.OnNext(v)
		}
	}
	r.next = next
	return nil
}
