package operators

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/stream"
)

// Checkpoint names a place in a pipeline, to help find a failure or a stall. It adds
// its name to an error that passes, which still matches what it matched before.
//
//	source: -a-b-|
//	result: -a-b-|
//
// When a terminal's deadline passes, or a wait is stuck in virtual time, the error
// lists the checkpoints that are subscribed, with how many values each has been asked
// for and has passed on. One that is owed values is waiting for the stages above it.
// One that is owed none is waiting for the stages below.
//
// Demand: passed on.
//
// Termination: with the source.
//
// Reactor: Flux.checkpoint with a description.
func Checkpoint[T any](name string) flux.Operator[T, T] {
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		c := &checkpoint[T]{Relay: stream.NewRelay(ctx, down), name: name}
		c.remove = c.Env.Pipeline.Checkpoints.Add(c)
		return c
	})
}

type checkpoint[T any] struct {
	stream.Relay[T]
	name   string
	remove func()

	mu                  sync.Mutex
	requested, received int64
}

func (c *checkpoint[T]) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	requested := "without limit"
	if c.requested != flux.Unbounded {
		requested = strconv.FormatInt(c.requested, 10)
	}
	return fmt.Sprintf("checkpoint %q: requested %s, received %d", c.name, requested, c.received)
}

func (c *checkpoint[T]) OnSubscribe(up flux.Subscription) {
	c.Up = up
	c.Down.OnSubscribe(c)
}

func (c *checkpoint[T]) Request(n int64) {
	c.mu.Lock()
	c.requested = stream.Add(c.requested, n)
	c.mu.Unlock()
	c.Up.Request(n)
}

func (c *checkpoint[T]) OnNext(v T) {
	c.mu.Lock()
	c.received++
	c.mu.Unlock()
	c.Down.OnNext(v)
}

func (c *checkpoint[T]) OnError(err error) {
	c.unlist()
	c.Relay.OnError(fmt.Errorf("checkpoint %q: %w", c.name, err))
}

func (c *checkpoint[T]) OnComplete() {
	c.unlist()
	c.Relay.OnComplete()
}

func (c *checkpoint[T]) Cancel() {
	c.unlist()
	c.Up.Cancel()
}

// unlist leaves the checkpoint listed if the context has ended, because a source may
// notice the deadline, and fail, before the terminal has read the list.
func (c *checkpoint[T]) unlist() {
	if c.Env.Err() == nil {
		c.remove()
	}
}
