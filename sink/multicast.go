package sink

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/queue"
	"github.com/sluice/sluice/internal/stream"
)

// multicast is the kind of sink whose subscribers share one queue.
type multicast[T any] struct {
	stream.Hub[T]
	buffer[T]
	historySize int
	history     queue.Queue[T]
}

func newMulticast[T any](constructor string, history, size int) *multicast[T] {
	check.Positive(constructor, "buffer", size)
	m := &multicast[T]{historySize: history}
	m.Init(m)
	m.Shared, m.drain, m.size = true, &m.Drain, size
	return m
}

// Stop implements stream.Stage.
func (m *multicast[T]) Stop() { m.Close(nil) }

// Claim implements stream.Stage.
func (m *multicast[T]) Claim() bool {
	if m.handsOver() || !m.noteClaim((m.Members() > 0 || m.historySize > 0) && m.ClaimAll()) {
		return false
	}
	if m.historySize > 0 {
		if m.history.Len() == m.historySize {
			m.history.Pop()
		}
		m.history.Push(m.Queue.Peek())
	}
	return true
}

func (m *multicast[T]) Attach(ctx context.Context, down flux.Subscriber[T]) {
	m.Lock()
	member, history := m.Join(env.Of(ctx)), m.history.Slice()
	m.Unlock()
	if len(history) == 0 {
		member.Attach(ctx, down)
		return
	}
	live := flux.Flux[T](stream.NewFlux(stream.SourceFunc[T](member.Attach)))
	flux.Concat(flux.FromSlice(history), live).Attach(ctx, stream.WithCleanup(member.Cancel, down))
}
