package sluice_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

func prices(ids []int, lookUp func(context.Context, int) (int, error)) flux.Flux[int] {
	price := func(id int) flux.Flux[int] {
		return flux.Go(func(ctx context.Context) (int, error) { return lookUp(ctx, id) }).Transform(
			operators.Timeout[int](time.Second),
			operators.RetryWhen[int](operators.FixedDelay(2, time.Minute)),
		)
	}
	return flux.Pipe(flux.FromSlice(ids), operators.FlatMapSequential(price, operators.Concurrency(8)))
}

func TestPricesGiveUpOnALookUpThatHangs(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		lookUp := func(ctx context.Context, id int) (int, error) {
			if id == 2 {
				<-ctx.Done()
			}
			return 10 * id, ctx.Err()
		}
		virtualtime.Verify(t, prices([]int{1, 2}, lookUp)).
			ExpectNext(10).
			ExpectError(flux.ErrRetriesExhausted)
	})
}

func TestOnlyTheLastEditIsHandled(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		props := handler.DefaultProperties()
		props.DebounceTime = 5 * time.Second
		var handled []Edit
		h, err := handler.New(ctx, handler.Config[Edit]{
			PartitionKey: func(e Edit) string { return e.Profile },
			Handle:       func(_ context.Context, e Edit) error { handled = append(handled, e); return nil },
			Properties:   props,
		})
		require.NoError(t, err)

		require.NoError(t, h.Emit(ctx, Edit{"profile-1", "skills"}))
		require.NoError(t, h.Emit(ctx, Edit{"profile-1", "location"}))
		vt.Advance(5 * time.Second)

		assert.Equal(t, []Edit{{"profile-1", "location"}}, handled)
		require.NoError(t, h.Shutdown(ctx))
	})
}
