package stream

import (
	"sync/atomic"
)

// A List is a source whose values are at hand: Just, FromSlice or Range, or a Map or Filter
// over one. A whole run of its values needs one recover, where each stage would need one
// for each value. The fields save calls, which are most of what such a value costs.
type List[T any] struct {
	// Len is the number of places.
	Len int
	// Each place has what Make returns for it or, if that is nil, the value in Values. If that
	// is nil too, T is int, and the values count up from Start.
	Make   func(place int) (T, bool)
	Values []T
	Start  int
	// Keep, unless it is nil, empties the places whose values it rejects.
	Keep func(T) bool
}

// IsPlain reports whether reading l calls no function of the user's.
func (l *List[T]) IsPlain() bool { return l.Make == nil && l.Keep == nil }

// Plain returns the value at a place, in a list that has no Make.
func (l *List[T]) Plain(place int) T {
	if l.Values != nil {
		return l.Values[place]
	}
	v, _ := any(l.Start + place).(T)
	return v
}

// At returns the value at a place, or false if that is empty. It may call a user's
// function, so it is called once for each place, in order.
func (l *List[T]) At(place int) (v T, ok bool) {
	if l.Make != nil {
		v, ok = l.Make(place)
	} else {
		v, ok = l.Plain(place), true
	}
	return v, ok && (l.Keep == nil || l.Keep(v))
}

// emit gives down up to owed values, from the place next on, until stop is set. It returns
// the place to go on from, and what asError makes of what it recovers from a panic.
func (l *List[T]) emit(down Subscriber[T], next int, owed int64, stop *atomic.Bool, asError func(any) error) (_ int, err error) {
	reading := false
	if !l.IsPlain() {
		defer func() {
			if reading {
				err = asError(recover())
			}
		}()
	}
	for ; owed > 0 && next < l.Len && !stop.Load(); next++ {
		var v T
		ok := true
		if reading = true; l.Make != nil { // This is At, which is too large for Go to inline.
			v, ok = l.Make(next)
		} else {
			v = l.Plain(next)
		}
		ok = ok && (l.Keep == nil || l.Keep(v))
		if reading = false; ok {
			owed--
			down.OnNext(v)
		}
	}
	return next, nil
}

type listReader[T any] struct {
	Emission
	list    List[T]
	down    Subscriber[T]
	next    int
	asError func(any) error
}

func (r *listReader[T]) Request(n int64) {
	for owed := r.Begin(n); owed > 0; owed = r.Subtract(owed) {
		var err error
		switch r.next, err = r.list.emit(r.down, r.next, owed, &r.Cancelled, r.asError); {
		case err != nil:
			r.down.OnError(err)
		case r.Cancelled.Load():
		case r.next == r.list.Len:
			r.down.OnComplete()
		default:
			continue
		}
		return
	}
}
