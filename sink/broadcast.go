package sink

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/stream"
)

// broadcast is the kind of sink in which each subscriber has a queue of its own.
type broadcast[T any] struct {
	out    stream.Broadcast[T]
	single bool // the first value completes it
}

func (b *broadcast[T]) Emit(_ context.Context, v T) error { return b.TryEmit(v) }

func (b *broadcast[T]) TryEmit(v T) error {
	if !b.out.Emit(v, b.single) {
		return ErrClosed
	}
	return nil
}

func (b *broadcast[T]) Close(err error) { b.out.End(err) }

func (b *broadcast[T]) Attach(ctx context.Context, down flux.Subscriber[T]) {
	b.out.Join(ctx, down).Open()
}
