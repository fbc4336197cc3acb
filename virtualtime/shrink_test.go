package virtualtime_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

// bystanders are calls that run at the same instants as those that race, and do no harm.
func bystanders() flux.Flux[int] {
	return flux.Pipe(flux.Range(0, 4), operators.FlatMap(func(int) flux.Flux[int] {
		return flux.Go(func(ctx context.Context) (int, error) {
			for range 3 {
				_ = scheduler.Sleep(ctx, time.Second)
			}
			return 0, nil
		})
	}))
}

// markedLines returns the lines of this file that end in a comment with the name.
func markedLines(t *testing.T, name string) (lines []string) {
	source, err := os.ReadFile("shrink_test.go")
	require.NoError(t, err)
	for i, line := range strings.Split(string(source), "\n") {
		if strings.HasSuffix(line, "// "+name) {
			lines = append(lines, fmt.Sprintf("shrink_test.go:%d", i+1))
		}
	}
	return lines
}

func TestExploreNamesTheTwoSidesOfARaceAndNoBystander(t *testing.T) {
	// Each of these writes 1 and then 2 in the usual order.
	for name, race := range map[string]func(ctx context.Context, write func(int) (int, error)) []flux.Flux[int]{
		"calls": func(_ context.Context, write func(int) (int, error)) []flux.Flux[int] {
			return []flux.Flux[int]{
				flux.Go(func(context.Context) (int, error) { return write(1) }), // calls
				flux.Go(func(context.Context) (int, error) { return write(2) }), // calls
			}
		},
		"sleeps": func(_ context.Context, write func(int) (int, error)) []flux.Flux[int] {
			return []flux.Flux[int]{
				flux.Go(func(ctx context.Context) (int, error) { _ = scheduler.Sleep(ctx, time.Second); return write(1) }), // sleeps
				flux.Go(func(ctx context.Context) (int, error) { _ = scheduler.Sleep(ctx, time.Second); return write(2) }), // sleeps
			}
		},
		"timers": func(ctx context.Context, write func(int) (int, error)) []flux.Flux[int] {
			scheduler.AfterFunc(ctx, 2*time.Second, func(context.Context) { _, _ = write(1) }) // timers
			scheduler.AfterFunc(ctx, 2*time.Second, func(context.Context) { _, _ = write(2) }) // timers
			return []flux.Flux[int]{flux.Empty[int](), flux.Empty[int]()}
		},
		"MapConcurrent": func(_ context.Context, write func(int) (int, error)) []flux.Flux[int] {
			return []flux.Flux[int]{flux.Empty[int](), flux.Pipe(flux.Just(1, 2),
				operators.MapConcurrent(2, func(_ context.Context, n int) (int, error) { return write(n) }), // MapConcurrent
			)}
		},
		"Handle": func(ctx context.Context, write func(int) (int, error)) []flux.Flux[int] {
			h, _ := handler.New(ctx, handler.Config[int]{
				PartitionKey: func(n int) string { return fmt.Sprint(n) },
				Handle:       func(_ context.Context, n int) error { _, err := write(n); return err },
				Logger:       slog.New(slog.DiscardHandler),
			})
			_, _ = h.Emit(ctx, 1), h.Emit(ctx, 2) // Handle
			return []flux.Flux[int]{flux.Empty[int](), flux.Go(func(context.Context) (int, error) {
				time.Sleep(time.Minute)
				return 0, h.Shutdown(ctx)
			})}
		},
	} {
		t.Run(name, func(t *testing.T) {
			failure := failureOf(t, func(tb testing.TB) {
				virtualtime.Explore(tb, 100, func(ctx context.Context, _ *virtualtime.Scheduler) {
					stored := 0
					sides := race(ctx, func(n int) (int, error) { stored = n; return n, nil })
					if _, err := flux.Merge(bystanders(), sides[0], bystanders(), sides[1], bystanders()).Collect(ctx); err != nil || stored != 2 {
						tb.Fatalf("stored %d, error %v", stored, err)
					}
				})
			})
			t.Log(failure)
			assert.Contains(t, failure, "It fails with 1 swap of")
			named := regexp.MustCompile(`shrink_test.go:\d+`).FindAllString(failure, -1)
			assert.GreaterOrEqual(t, len(named), 2)
			assert.ElementsMatch(t, markedLines(t, name), slices.Compact(slices.Sorted(slices.Values(named))))
		})
	}
}

func TestExploreKeepsEverySwapThatAFailureNeeds(t *testing.T) {
	assert.Contains(t, failureOf(t, func(tb testing.TB) {
		virtualtime.Explore(tb, 100, func(ctx context.Context, _ *virtualtime.Scheduler) {
			order := ""
			for i, name := range []string{"a", "b", "c", "d"} {
				scheduler.AfterFunc(ctx, time.Duration(1+i/2)*time.Second, func(context.Context) { order += name })
			}
			if _, _ = bystanders().Collect(ctx); order == "badc" {
				tb.Errorf("both pairs are swapped")
			}
		})
	}), "It fails with 2 swaps")
}

func TestAFailureThatCannotBeRepeatedStillHasItsSeed(t *testing.T) {
	failure := failureOf(t, func(tb testing.TB) {
		runs := 0
		virtualtime.Explore(tb, 10, func(ctx context.Context, _ *virtualtime.Scheduler) {
			_, _ = bystanders().Collect(ctx)
			if runs++; runs == 4 {
				tb.Errorf("wrong")
			}
		})
	})
	assert.Contains(t, failure, "the swaps that cause it are not known")
	assert.Contains(t, failure, "\tSLUICE_SEED=3 go test")
}
