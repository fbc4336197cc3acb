package workload

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

const pendingTimers = 1000

// A ticker is one timer that is set again each time it fires.
type ticker struct {
	period time.Duration
	left   int
	ended  time.Duration
}

// tick reports whether there is another firing to come. If not, it notes the time.
func (t *ticker) tick(elapsed func() time.Duration) bool {
	if t.left--; t.left == 0 {
		t.ended = elapsed()
	}
	return t.left > 0
}

func timerSection() Section {
	const callbacks, sleepers = "synctest (AfterFunc)", "synctest (Sleep)"
	return Section{
		Title: "Virtual time",
		Method: "Times are nanoseconds of real time per firing. testing/synctest needs a *testing.T, " +
			"which it gets from testing.Main, and is timed from outside its bubble.",
		Workloads: []Workload{{
			Name: "timers", About: "1,000 pending timers of different periods, each set again when it fires", Size: 200_000,
			Contenders: []Contender{
				timerContender(Sluice, virtualTimers),
				timerContender(callbacks, inBubble(synctestCallbacks)),
				timerContender(sleepers, inBubble(synctestSleepers)),
			},
			Targets: []Target{{About: "at most 3 times the cost of testing/synctest", Against: []string{callbacks, sleepers}, Speed: 1.0 / 3}},
		}},
	}
}

func timerContender(name string, run func(*testing.T, []ticker)) Contender {
	return Contender{Name: name, Run: func(t Trial) (Figures, error) {
		firings := t.Size / pendingTimers
		tickers := make([]ticker, pendingTimers)
		for i := range tickers {
			// The periods are close, so that nearly all the timers are pending until the end.
			tickers[i] = ticker{period: time.Second + time.Duration(i)*7919, left: firings}
		}
		return timed(firings*pendingTimers, func() error {
			run(t.T, tickers)
			for i, tk := range tickers {
				if want := time.Duration(firings) * tk.period; tk.left != 0 || tk.ended != want {
					return fmt.Errorf("timer %d ended at %v with %d firings left, want %v and none", i, tk.ended, tk.left, want)
				}
			}
			return nil
		})
	}}
}

func virtualTimers(t *testing.T, tickers []ticker) {
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) { runTickers(ctx, vt, tickers) })
}

func runTickers(ctx context.Context, vt *virtualtime.Scheduler, tickers []ticker) {
	for i := range tickers {
		tk := &tickers[i]
		var timer *scheduler.Timer
		timer = scheduler.AfterFunc(ctx, tk.period, func(context.Context) {
			if tk.tick(vt.Elapsed) {
				timer.Reset(tk.period)
			}
		})
	}
	vt.Advance(24 * time.Hour)
}

// inBubble starts each ticker inside testing/synctest, and waits for them all.
func inBubble(start func(tk *ticker, elapsed func() time.Duration, done func())) func(*testing.T, []ticker) {
	return func(t *testing.T, tickers []ticker) {
		synctest.Test(t, func(*testing.T) {
			began := time.Now()
			var running sync.WaitGroup
			running.Add(len(tickers))
			for i := range tickers {
				start(&tickers[i], func() time.Duration { return time.Since(began) }, running.Done)
			}
			running.Wait()
		})
	}
}

func synctestCallbacks(tk *ticker, elapsed func() time.Duration, done func()) {
	var timer *time.Timer
	timer = time.AfterFunc(time.Hour, func() {
		if tk.tick(elapsed) {
			timer.Reset(tk.period)
		} else {
			done()
		}
	})
	timer.Reset(tk.period) // Only now is the variable safe for the callback to read.
}

func synctestSleepers(tk *ticker, elapsed func() time.Duration, done func()) {
	go func() {
		defer done()
		for more := true; more; more = tk.tick(elapsed) {
			time.Sleep(tk.period)
		}
	}()
}
