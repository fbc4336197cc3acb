package handler_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/virtualtime"
)

type PriceChanged struct {
	Product string
	Cents   int
}

// While a handler is disabled, OnOutcome notes what it skips. A batch job then
// deals with each product once, however often it changed.
func Example_skippedEventsForABatchJob() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		switches := handler.NewDisablingService()

		var mu sync.Mutex // OnOutcome is called from any goroutine.
		missed := map[string]PriceChanged{}
		prices, err := handler.New(ctx, handler.Config[PriceChanged]{
			Name:         "prices",
			PartitionKey: func(e PriceChanged) string { return e.Product },
			Handle:       func(_ context.Context, e PriceChanged) error { fmt.Println("handled", e); return nil },
			OnOutcome: func(_ context.Context, r handler.Result[PriceChanged]) {
				mu.Lock()
				defer mu.Unlock()
				switch r.Outcome {
				case handler.Skipped:
					missed[r.Event.Product] = r.Event
				case handler.Handled: // The batch job must not bring back an older price.
					delete(missed, r.Event.Product)
				}
			},
			Disabling: switches,
			Logger:    slog.New(slog.DiscardHandler),
		})
		if err != nil {
			log.Fatal(err)
		}

		if err := switches.Disable("prices"); err != nil {
			log.Fatal(err)
		}
		for _, e := range []PriceChanged{{"tea", 300}, {"jam", 450}, {"tea", 320}} {
			if err := prices.Emit(ctx, e); err != nil {
				log.Fatal(err)
			}
			vt.Advance(time.Minute)
		}
		if err := switches.Enable("prices"); err != nil {
			log.Fatal(err)
		}
		if err := prices.Emit(ctx, PriceChanged{"jam", 470}); err != nil {
			log.Fatal(err)
		}
		if err := prices.Shutdown(ctx); err != nil {
			log.Fatal(err)
		}

		for _, product := range slices.Sorted(maps.Keys(missed)) {
			fmt.Println("for the batch job:", missed[product])
		}
	})
	// Output:
	// handled {jam 470}
	// for the batch job: {tea 320}
}

// An event that has used up its retries, or that a Shutdown in a hurry gave up on,
// comes to OnOutcome with its error.
func Example_deadLetters() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		errNegative := errors.New("negative price")

		var mu sync.Mutex
		var deadLetters []handler.Result[PriceChanged]
		prices, err := handler.New(ctx, handler.Config[PriceChanged]{
			Name:         "prices",
			PartitionKey: func(e PriceChanged) string { return e.Product },
			Handle: func(_ context.Context, e PriceChanged) error {
				if e.Cents < 0 {
					return errNegative
				}
				return nil
			},
			OnOutcome: func(_ context.Context, r handler.Result[PriceChanged]) {
				if r.Outcome == handler.Failed || r.Outcome == handler.Abandoned {
					mu.Lock()
					defer mu.Unlock()
					deadLetters = append(deadLetters, r)
				}
			},
			Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			log.Fatal(err)
		}

		for _, e := range []PriceChanged{{"tea", 300}, {"jam", -1}} {
			if err := prices.Emit(ctx, e); err != nil {
				log.Fatal(err)
			}
		}
		if err := prices.Shutdown(ctx); err != nil {
			log.Fatal(err)
		}

		for _, r := range deadLetters {
			fmt.Println(r.Event, r.Outcome, "after", r.Attempts, "attempts:", errors.Is(r.Err, errNegative))
		}
	})
	// Output:
	// {jam -1} failed after 4 attempts: true
}

// With CatchUpKeys, a disabled handler keeps the last event of that many keys, and
// handles them once it is enabled.
func Example_catchUp() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		switches := handler.NewDisablingService()

		props := handler.DefaultProperties()
		props.CatchUpKeys = 2
		props.Enable = map[string]bool{"prices": false}
		prices, err := handler.New(ctx, handler.Config[PriceChanged]{
			Name:         "prices",
			PartitionKey: func(e PriceChanged) string { return e.Product },
			Handle:       func(context.Context, PriceChanged) error { return nil },
			OnOutcome: func(_ context.Context, r handler.Result[PriceChanged]) {
				fmt.Println(r.Event, r.Outcome)
			},
			Properties: props,
			Disabling:  switches,
			Logger:     slog.New(slog.DiscardHandler),
		})
		if err != nil {
			log.Fatal(err)
		}

		for _, e := range []PriceChanged{{"tea", 300}, {"jam", 450}, {"tea", 320}, {"rye", 280}} {
			if err := prices.Emit(ctx, e); err != nil {
				log.Fatal(err)
			}
			vt.Advance(time.Minute)
		}
		fmt.Println("enabling, with", prices.Stats().Pending, "kept")
		if err := switches.Enable("prices"); err != nil {
			log.Fatal(err)
		}
		if err := prices.Shutdown(ctx); err != nil {
			log.Fatal(err)
		}
	})
	// Output:
	// {tea 300} superseded
	// {rye 280} skipped
	// enabling, with 2 kept
	// {jam 450} handled
	// {tea 320} handled
}
