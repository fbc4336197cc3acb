package operators

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// BufferUntil emits the values in slices, each of which ends with a value for which
// last returns true. Here that is an odd number:
//
//	source: -2-4-5------7---8-|
//	result: -----[245]--[7]---([8]|)
//
// Demand: the source is asked for one value at a time for each slice that is owed.
//
// Termination: as [Buffer], or on a panic in last.
//
// Reactor: Flux.bufferUntil.
func BufferUntil[T any](last func(T) bool) flux.Operator[T, []T] {
	check.NotNil("operators.BufferUntil", "last", last != nil)
	return weighedBatches(1, env.Never, func(v T) int {
		if last(v) {
			return 1
		}
		return 0
	})
}

// BufferWeighted is [BufferTimeout] that limits the total weight of a slice, such as
// its size in bytes, in place of its length. A value that would take a slice over the
// limit begins the next one, and a value that is over the limit by itself goes alone.
// With a limit of 5, a wait of 8 ticks, and each number as its own weight:
//
//	source: -2-3-----4-2-----------9---|
//	result: ---[23]----[4]-----[2]-[9]-|
//
// Demand: as [BufferUntil]. A slice that falls due without demand waits.
//
// Termination: as [Buffer], or on a panic in weight or a negative weight.
//
// Reactor: none.
func BufferWeighted[T any](limit int, wait time.Duration, weight func(T) int) flux.Operator[T, []T] {
	check.Positive("operators.BufferWeighted", "limit", limit)
	check.Positive("operators.BufferWeighted", "wait", wait)
	check.NotNil("operators.BufferWeighted", "weight", weight != nil)
	return weighedBatches(limit, wait, weight)
}

func weighedBatches[T any](limit int, wait time.Duration, weigh func(T) int) flux.Operator[T, []T] {
	return lift(func(ctx context.Context, down flux.Subscriber[[]T]) flux.Subscriber[T] {
		b := &weighedBuffer[T]{buffer: buffer[T]{size: limit, wait: wait}, weigh: weigh}
		b.Init(ctx, b, down)
		b.timer.Task = b
		return b
	})
}

// weighedBuffer is a buffer whose size is a weight, so it cannot tell how many values
// a slice will take.
type weighedBuffer[T any] struct {
	buffer[T]
	weigh  func(T) int
	weight int // of the open slice, unless that is empty
}

func (b *weighedBuffer[T]) Request(n int64) {
	b.Lock()
	b.Demand = stream.Add(b.Demand, n)
	b.sealIfWanted()
	b.topUpAndUnlock()
}

func (b *weighedBuffer[T]) OnNext(v T) {
	weight, err := apply(b.weigh, v)
	if weight < 0 {
		err = fmt.Errorf("operators.BufferWeighted: a weight must not be negative, got %d", weight)
	}
	if err != nil && !stream.Skip(b.Env, err, v) {
		b.Fail(err)
		return
	}
	b.Lock()
	stream.Spend(&b.outstanding)
	if err == nil {
		b.addLocked(v, weight)
	}
	b.topUpAndUnlock()
}

func (b *weighedBuffer[T]) addLocked(v T, weight int) {
	if weight > b.size-b.weight {
		b.seal()
	}
	if len(b.open) == 0 {
		b.weight = 0
	}
	b.weight += weight
	b.appendLocked(v, b.weight >= b.size)
}

// topUpAndUnlock keeps one value on order for each slice that is owed.
func (b *weighedBuffer[T]) topUpAndUnlock() {
	var more int64
	if spare := b.Spare(); spare > b.outstanding && !b.Ended() {
		if more = spare; spare != flux.Unbounded {
			more -= b.outstanding
		}
		b.outstanding = spare
	}
	b.DrainAndUnlock()
	b.RequestAfterLoop(b.Up, more)
}
