package stream

// WithCleanup returns down with a function that releases something for the stages
// above it. release runs on a cancel and before an ending, and so may
// run more than once.
func WithCleanup[T any](release func(), down Subscriber[T]) Subscriber[T] {
	return &withCleanup[T]{release: release, down: down}
}

type withCleanup[T any] struct {
	release func()
	down    Subscriber[T]
	up      Subscription
}

func (a *withCleanup[T]) OnSubscribe(up Subscription) {
	a.up = up
	a.down.OnSubscribe(a)
}

func (a *withCleanup[T]) OnNext(v T) { a.down.OnNext(v) }

func (a *withCleanup[T]) OnError(err error) {
	a.release()
	a.down.OnError(err)
}

func (a *withCleanup[T]) OnComplete() {
	a.release()
	a.down.OnComplete()
}

func (a *withCleanup[T]) Request(n int64) { a.up.Request(n) }

func (a *withCleanup[T]) Cancel() {
	defer a.release() // It is deferred because the cancel may run a hook that calls Goexit.
	a.up.Cancel()
}
