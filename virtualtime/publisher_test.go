package virtualtime_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/flux"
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

func TestPublisherFails(t *testing.T) {
	inRun(t, func() {
		var p virtualtime.Publisher[int]
		virtualtime.Verify(t, p.Flux(), virtualtime.InitialDemand(1)).Then(func() { p.Next(1, 2) }).ExpectNext(1).ExpectError(flux.ErrOverflow)
		assert.Zero(t, p.Subscribers())
		virtualtime.Verify(t, p.Flux()).Then(func() { p.Fail(errBoom) }).ExpectError(errBoom)
		assert.False(t, p.Cancelled())
	})
}
