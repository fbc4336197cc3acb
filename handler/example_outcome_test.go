package handler_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/virtualtime"
)

type PriceChanged struct {
	Product string
	Cents   int
}

// An event that no retry can cure is marked as Permanent, and comes to OnOutcome with its
// error. Any other would be kept, and tried again until it succeeds.
func Example_deadLetters() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		errNegative := errors.New("negative price")
		prices, err := handler.New(ctx, handler.Config[PriceChanged]{
			Name:         "prices",
			PartitionKey: func(e PriceChanged) string { return e.Product },
			Handle: func(_ context.Context, e PriceChanged) error {
				if e.Cents < 0 {
					return handler.Permanent(errNegative)
				}
				return nil
			},
			OnOutcome: func(_ context.Context, r handler.Result[PriceChanged]) {
				if r.Outcome == handler.Failed || r.Outcome == handler.Abandoned {
					fmt.Println("dead letter:", r.Event, r.Err)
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
		vt.Advance(time.Minute)
		if err := prices.Shutdown(ctx); err != nil {
			log.Fatal(err)
		}
	})
	// Output:
	// dead letter: {jam -1} handler "prices": event jam: negative price
}

// A disabled handler keeps the last event of each key, and handles them once it is enabled.
func Example_catchUp() {
	virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
		switches := handler.NewDisablingService()
		prices, err := handler.New(ctx, handler.Config[PriceChanged]{
			Name:         "prices",
			PartitionKey: func(e PriceChanged) string { return e.Product },
			Handle:       func(_ context.Context, e PriceChanged) error { fmt.Println("handling", e); return nil },
			Disabling:    switches,
			Logger:       slog.New(slog.DiscardHandler),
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
		fmt.Println("enabling, with", prices.Stats().KeptDisabled, "kept")
		if err := switches.Enable("prices"); err != nil {
			log.Fatal(err)
		}
		if err := prices.Shutdown(ctx); err != nil {
			log.Fatal(err)
		}
	})
	// Output:
	// enabling, with 2 kept
	// handling {jam 450}
	// handling {tea 320}
}

// Shutdown says so if it could not handle the last event of some key.
func Example_lostEvents() {
	virtualtime.Simulate(func(ctx context.Context, _ *virtualtime.Scheduler) {
		prices, err := handler.New(ctx, handler.Config[PriceChanged]{
			PartitionKey: func(e PriceChanged) string { return e.Product },
			Handle:       func(context.Context, PriceChanged) error { return errors.New("the database is down") },
			Logger:       slog.New(slog.DiscardHandler),
		})
		if err != nil {
			log.Fatal(err)
		}
		if err := prices.Emit(ctx, PriceChanged{"tea", 300}); err != nil {
			log.Fatal(err)
		}
		if err := prices.Shutdown(ctx); errors.Is(err, handler.ErrLost) {
			fmt.Println(err)
		}
	})
	// Output:
	// handler: events were lost: 1 failed, 0 skipped, 0 abandoned, 0 still in a call
}
