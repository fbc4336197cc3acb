package contract

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/flux"
)

// In the rules on endings, these count as functions of the user's too.
const (
	inputFunction = "an input's Request or Cancel"
	nextFunction  = "the next stage"
)

// callTime is how long each function takes. It keeps calls from ending just as a timer fires.
const callTime = Tick*13/10 + 7

// A terminal reads f, and calls over at the moment after which nothing in f may run.
type terminal struct {
	name string
	read func(ctx context.Context, f flux.Flux[any], over func())
}

const release = "Using's release"

func terminals() []terminal {
	return []terminal{
		{"Collect", func(ctx context.Context, f flux.Flux[any], over func()) { _, _ = f.Collect(ctx); over() }},
		{"BlockFirst", func(ctx context.Context, f flux.Flux[any], over func()) { _, _ = f.BlockFirst(ctx); over() }},
		{"BlockLast", func(ctx context.Context, f flux.Flux[any], over func()) { _, _ = f.BlockLast(ctx); over() }},
		{"Listen", func(ctx context.Context, f flux.Flux[any], over func()) { f.Listen(ctx, nil, func(error) { over() }) }},
		{"ForEach", func(ctx context.Context, f flux.Flux[any], over func()) {
			_ = f.ForEach(ctx, func(any) error { return errInput })
			over()
		}},
		{"All", func(ctx context.Context, f flux.Flux[any], over func()) {
			for range f.All(ctx) {
				break
			}
			over()
		}},
		{"Chan", func(ctx context.Context, f flux.Flux[any], over func()) {
			values, _ := f.Chan(ctx)
			for range values { //nolint:revive // Only the closing matters.
			}
			over()
		}},
		{release, func(ctx context.Context, f flux.Flux[any], over func()) {
			flux.Using(
				func(context.Context) (int, error) { return 0, nil },
				func(int) flux.Flux[any] { return f },
				func(context.Context, int) error { over(); return nil },
			).Listen(ctx, nil, func(error) {})
		}},
	}
}

// endings returns the rules that no function of the user's runs or starts after a terminal
// has returned, or after the release around it.
func endings() (rules []rule) {
	for _, end := range terminals() {
		rules = append(rules, rule{name: "NothingRunsAfter/" + end.name, try: func(x *trial) {
			// A terminal always has a guard, so that half of the trials is put to another use.
			switch {
			case x.guarded:
				nothingRunsAfter(x, end, func(cancel func()) { cancel() })
			case x.eager:
				nothingRunsAfter(x, end, func(func()) { x.complete() })
			default:
				nothingRunsAfter(x, end, func(func()) { x.fail() })
			}
		}})
	}
	return rules
}

// nothingRunsAfter makes every function slow, and calls stop while they are at work.
func nothingRunsAfter(x *trial, end terminal, stop func(cancel func())) {
	subject := View(x.row.build(x.Kit), func(v any) any { x.called(nextFunction); return v })
	over := false
	x.mu.Lock()
	x.slowInputs = true
	x.intercept = func(name string) {
		exempt := x.mayOutlast(name, end)
		x.mu.Unlock()
		time.Sleep(callTime)
		if x.mu.Lock(); over && !exempt {
			x.faults = append(x.faults, name+" was running after "+end.name)
		}
	}
	x.mu.Unlock()

	ctx, cancel := context.WithCancel(x.ctx)
	defer cancel()
	var players sync.WaitGroup
	players.Go(func() {
		end.read(ctx, subject, func() { x.update(func() { over = true }) })
	})
	if !x.eager {
		time.Sleep(Tick / 3)
	}
	players.Go(x.emit)
	time.Sleep(4*Tick + Tick/7)
	players.Go(func() { stop(cancel) })
	time.Sleep(20*Tick + Tick/11)
	cancel() // Some rows never end, and some are slow to.
	x.quit()
	players.Wait()
	x.wait(1000)

	x.mu.Lock()
	defer x.mu.Unlock()
	if x.intercept = nil; !over {
		x.faults = append(x.faults, end.name+" never came")
	}
	clear(x.fates) // The other rules follow the values.
}

// mayOutlast reports whether a call that begins now is no part of what end waits for. It needs the lock.
func (x *trial) mayOutlast(name string, end terminal) bool {
	switch name {
	case subscriberFunction: // It belongs to a pipeline of its own, which reads a group or a window.
		return true
	case inputFunction:
		return x.is(Outlives)
	case discardFunction: // It is the terminal's, and also hears of a value that is pushed in too late.
		return end.name == release || slices.ContainsFunc(x.feeds, func(f *feed) bool { return f.busy })
	}
	return false
}
