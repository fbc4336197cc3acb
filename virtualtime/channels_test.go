package virtualtime_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

func TestTheGoroutinesOfFromChanAndChanTakeTurns(t *testing.T) {
	for range 100 {
		virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
			var log []string
			note := operators.DoOnNext(func(v string) { log = append(log, v) })
			a, b := make(chan string, 1), make(chan string, 1)
			a <- "a1"
			b <- "b1"
			first, waitFirst := flux.FromChan(a).Transform(note).Chan(ctx)
			second, waitSecond := flux.FromChan(b).Transform(note).Chan(ctx)
			<-second
			<-first
			vt.Advance(0)
			a <- "a2"
			b <- "b2"
			log = append(log, "sent")
			close(a)
			close(b)
			<-first
			<-second
			require.NoError(t, errors.Join(waitFirst(), waitSecond()))
			require.Equal(t, []string{"a1", "b1", "sent", "a2", "b2"}, log)
		})
	}
}

func TestFromChanDoesNotRaceWithItsSender(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		numbers, tasksRun := make(chan int, 3), 0
		for n := range 3 {
			numbers <- n
		}
		close(numbers)
		require.NoError(t, flux.FromChan(numbers).ForEach(ctx, func(n int) error {
			assert.Equal(t, n, tasksRun, "a value that was ready took no turn")
			return vt.Schedule(ctx, func(context.Context) { tasksRun++ })
		}))
	})
}
