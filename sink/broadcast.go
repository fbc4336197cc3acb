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

func (b *broadcast[T]) emit(_ context.Context, v T) error { return b.tryEmit(v) }

func (b *broadcast[T]) tryEmit(v T) error {
	if !b.out.Emit(v, b.single) {
		return ErrClosed
	}
	return nil
}

func (b *broadcast[T]) close(err error) { b.out.End(err) }

func (b *broadcast[T]) attach(ctx context.Context, down flux.Subscriber[T]) {
	b.out.Join(ctx, down).Open()
}
