package virtualtime_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

func TestPublisherFeedsTheSubscribersOfTheMoment(t *testing.T) {
	inRun(t, func() {
		var p virtualtime.Publisher[int]
		p.Next(0)
		assert.Zero(t, p.Demand())
		first := virtualtime.Verify(t, p.Flux())
		assert.Equal(t, flux.Unbounded, p.Demand())
		p.Next(1)
		second := virtualtime.Verify(t, p.Flux(), virtualtime.InitialDemand(3))
		p.Next(2)
		assert.EqualValues(t, 2, p.Demand())
		assert.Equal(t, 2, p.Subscribers())

		p.Complete()
		p.Fail(errBoom)
		first.ExpectNext(1, 2).ExpectComplete()
		second.ExpectNext(2).ExpectComplete()
		virtualtime.Verify(t, p.Flux()).ExpectComplete()
		assert.Zero(t, p.Subscribers())
		assert.False(t, p.Cancelled())
	})
}

func TestOnlyAValueThatWasEmittedIsDiscarded(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		var discarded []int
		withHook := virtualtime.WithContext(flux.WithDiscard(ctx, func(n int) { discarded = append(discarded, n) }))
		virtualtime.Verify(t, virtualtime.Marbles[int]{}.Cold(t, "9").Flux(), withHook, virtualtime.InitialDemand(0)).ThenCancel()

		var p virtualtime.Publisher[int]
		first := p.Flux().Transform(operators.DoOnNext(func(int) { p.Next(2) }), operators.TakeUntil(always))
		virtualtime.Verify(t, first, withHook).Then(func() { p.Next(1) }).ExpectNext(1).ExpectComplete()
		assert.Equal(t, []int{2}, discarded)
	})
}

func TestPublisherFails(t *testing.T) {
	inRun(t, func() {
		var p virtualtime.Publisher[int]
		virtualtime.Verify(t, p.Flux(), virtualtime.InitialDemand(1)).Then(func() { p.Next(1, 2) }).ExpectNext(1).ExpectError(flux.ErrOverflow)
		assert.Zero(t, p.Subscribers())
		virtualtime.Verify(t, p.Flux()).Then(func() { p.Fail(errBoom) }).ExpectError(errBoom)
		assert.False(t, p.Cancelled())
	})
}
