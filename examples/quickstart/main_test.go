package main

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

func Example() {
	main()
	// Output: SLUICE
}

// searches is the pipeline of main, which keeps it in one function.
func searches(typed <-chan string) flux.Flux[string] {
	return flux.Pipe2(flux.FromChan(typed),
		operators.SampleTimeout[string](time.Second), // wait for a pause in typing
		operators.Map(strings.ToUpper),
	)
}

func TestSearchesStepByStep(t *testing.T) {
	virtualtime.Run(t, func(context.Context, *virtualtime.Scheduler) {
		typed := make(chan string)
		go func() {
			defer close(typed)
			for _, text := range []string{"s", "slu", "sluice"} {
				typed <- text
				time.Sleep(300 * time.Millisecond)
			}
			time.Sleep(time.Minute)
		}()

		virtualtime.Verify(t, searches(typed)).
			ExpectNext("SLUICE").
			ExpectElapsed(1600 * time.Millisecond).
			ExpectComplete()
	})
}

func TestSearchesWithMarbles(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		m := virtualtime.Marbles[string]{Tick: 250 * time.Millisecond}
		typed, wait := m.Cold(t, "-a-b-------c-|").Flux().Chan(ctx)

		m.Expect(t, searches(typed), "-------B-----(C|)", virtualtime.WithContext(ctx))
		require.NoError(t, wait())
	})
}

func TestSearchesIsThePipelineOfMain(t *testing.T) {
	pipeline := regexp.MustCompile(`(?s)flux\.Pipe2\(flux\.FromChan.*?\n\t\)`)
	var found []string
	for _, file := range []string{"main.go", "main_test.go"} {
		code, err := os.ReadFile(file)
		require.NoError(t, err)
		found = append(found, pipeline.FindString(string(code)))
	}
	require.NotEmpty(t, found[0])
	require.Equal(t, found[0], found[1])
}
