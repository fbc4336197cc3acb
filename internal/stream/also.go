package stream

// Also returns down with a clean-up added, for something that the stages above it
// do not know they own. release runs on a cancel and before an ending, and so may
// run more than once.
func Also[T any](release func(), down Subscriber[T]) Subscriber[T] {
	return &also[T]{release: release, down: down}
}

type also[T any] struct {
	release func()
	down    Subscriber[T]
	up      Subscription
}

func (a *also[T]) OnSubscribe(up Subscription) {
	a.up = up
	a.down.OnSubscribe(a)
}

func (a *also[T]) OnNext(v T) { a.down.OnNext(v) }

func (a *also[T]) OnError(err error) {
	a.release()
	a.down.OnError(err)
}

func (a *also[T]) OnComplete() {
	a.release()
	a.down.OnComplete()
}

func (a *also[T]) Request(n int64) { a.up.Request(n) }

func (a *also[T]) Cancel() {
	a.up.Cancel()
	a.release()
}
