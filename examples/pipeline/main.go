// Pipeline shows channels in, operators, and channels out. Sensors send their
// readings on one channel. The pipeline skips the garbled ones, drops repeats,
// waits for each sensor to settle, and hands batches to a writer on another.
//
//	go run ./examples/pipeline
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
)

const (
	settleTime = 200 * time.Millisecond
	batchSize  = 2
	batchWait  = 500 * time.Millisecond
)

type reading struct {
	sensor  string
	celsius float64
}

func (r reading) String() string { return fmt.Sprintf("%s %.1f°C", r.sensor, r.celsius) }

func main() {
	if err := run(context.Background(), os.Stdout, os.Stderr); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out, warnings io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	lines := make(chan string)
	go transmit(ctx, lines)

	batches, wait := settledBatches(flux.FromChan(lines), warnings).Chan(ctx)
	for batch := range batches {
		fmt.Fprintln(out, "stored", batch)
	}
	return wait()
}

func settledBatches(lines flux.Flux[string], warnings io.Writer) flux.Flux[[]reading] {
	return flux.Pipe5(lines,
		operators.TryMap(parse),
		operators.OnErrorContinue[reading](func(err error, line any) { fmt.Fprintf(warnings, "skipped %q: %v\n", line, err) }),
		operators.GroupBy(func(r reading) string { return r.sensor }),
		operators.FlatMap(func(sensor operators.Grouped[string, reading]) flux.Flux[reading] {
			return sensor.Flux().Transform(
				operators.SampleTimeout[reading](settleTime),
				operators.DistinctUntilChanged[reading](),
			)
		}),
		operators.BufferTimeout[reading](batchSize, batchWait),
	)
}

func parse(line string) (reading, error) {
	sensor, number, _ := strings.Cut(line, "=")
	celsius, err := strconv.ParseFloat(number, 64)
	return reading{sensor, celsius}, err
}

// transmit stands in for the sensors. It knows nothing of Sluice.
func transmit(ctx context.Context, lines chan<- string) {
	defer close(lines)
	for _, step := range []struct {
		afterMillis int
		line        string
	}{
		{0, "attic=18.0"},
		{50, "attic=18.4"},
		{50, "cellar=11.0"},
		{50, "attic=1#.?"},
		{300, "cellar=11.0"},
		{50, "attic=19.1"},
		{1000, "cellar=10.5"},
	} {
		time.Sleep(time.Duration(step.afterMillis) * time.Millisecond)
		select {
		case lines <- step.line:
		case <-ctx.Done():
			return
		}
	}
}
