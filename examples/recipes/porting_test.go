package main

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

// printed is what f gives, in virtual time. It checks that a second subscription gives the same.
func printed[T any](t *testing.T, f flux.Flux[T]) (text string) {
	t.Helper()
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		text = fmt.Sprint(f.Collect(ctx))
		assert.Equal(t, text, fmt.Sprint(f.Collect(ctx)))
	})
	return text
}

func TestTheLowerOfTwoDoOnSubscribesRunsFirst(t *testing.T) {
	var calls []string
	note := func(name string) flux.Operator[int, int] {
		return operators.DoOnSubscribe[int](func() { calls = append(calls, name) })
	}
	_, err := flux.Just(1).Transform(note("upper"), note("lower")).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"lower", "upper"}, calls)
}

func TestAChainOfMonos(t *testing.T) {
	errNoUser := errors.New("no such user")
	findUser := func(name string) flux.Flux[string] {
		return flux.Just("ada").Transform(operators.Filter(func(known string) bool { return known == name }))
	}
	countOrders := func(ctx context.Context, user string) (int, error) { return len(user), ctx.Err() }
	ordersOf := func(ctx context.Context, name string) (int, error) {
		orders, err := flux.Pipe3(findUser(name),
			operators.SwitchIfEmpty(flux.Error[string](errNoUser)),
			operators.ConcatMap(func(user string) flux.Flux[int] {
				return flux.Go(func(ctx context.Context) (int, error) { return countOrders(ctx, user) })
			}),
			operators.Timeout[int](2*time.Second),
		).BlockLast(ctx)
		return orders, err
	}
	orders, err := ordersOf(t.Context(), "ada")
	require.NoError(t, err)
	assert.Equal(t, 3, orders)
	_, err = ordersOf(t.Context(), "bob")
	assert.ErrorIs(t, err, errNoUser)
}
