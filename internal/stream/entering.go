package stream

import "github.com/sluice/sluice/internal/env"

// Entering returns down, a stage that has e, for a source whose goroutine is not inside the
// Scope of e. Each signal enters it, and one that comes when it is over is dropped.
func Entering[T any](e *env.Env, down Subscriber[T]) Subscriber[T] { return &entering[T]{down, e} }

type entering[T any] struct {
	Subscriber[T]
	env *env.Env
}

func (s *entering[T]) OnNext(v T) {
	if !s.env.Run(func() { s.Subscriber.OnNext(v) }) {
		Discard(s.env, v)
	}
}

func (s *entering[T]) OnComplete() { s.OnError(nil) }

func (s *entering[T]) OnError(err error) {
	if !s.env.Run(func() { Finish(s.Subscriber, err) }) {
		s.env.DropError(err)
	}
}

// Unwrapped undoes Entering, if down came from it.
func Unwrapped[T any](down Subscriber[T]) Subscriber[T] {
	if s, ok := down.(*entering[T]); ok {
		return s.Subscriber
	}
	return down
}
