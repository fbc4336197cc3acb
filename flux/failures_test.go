package flux_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	"github.com/sluice/sluice/internal/stream"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

var errUnreleased = errors.New("unreleased")

func failToRelease() error { return errUnreleased }

// panicsAfter is a call that ignores its context, and panics with errBroken.
func (c testClock) panicsAfter(d time.Duration) flux.Flux[int] {
	return flux.Go(func(context.Context) (int, error) { c.block(d); panic(errBroken) })
}

func timesIn(err, part error) int { return strings.Count(fmt.Sprint(err), part.Error()) }

func TestAFailureAfterACancelIsReturnedOnce(t *testing.T) {
	log := contract.CaptureLog(t)
	for name, build := range map[string]func(testClock) flux.Flux[int]{
		"Go":    func(c testClock) flux.Flux[int] { return c.panicsAfter(2 * time.Second) },
		"Share": func(c testClock) flux.Flux[int] { return c.panicsAfter(2 * time.Second).Transform(ops.Share[int]()) },
		"Cache": func(c testClock) flux.Flux[int] {
			return c.panicsAfter(2 * time.Second).Transform(ops.Cache[int](time.Hour))
		},
		"Generate": func(c testClock) flux.Flux[int] {
			return flux.Generate(func(context.Context, func(int) error) error { c.block(2 * time.Second); panic(errBroken) })
		},
		"Map": func(c testClock) flux.Flux[int] {
			return flux.Delay(0).Transform(c.slowly(2*time.Second), ops.Map(func(int) int { panic(errBroken) }))
		},
		"DoOnCancel": func(testClock) flux.Flux[int] {
			return flux.Never[int]().Transform(ops.DoOnCancel[int](func() { panic(errBroken) }))
		},
		"release": func(testClock) flux.Flux[int] { return holding(flux.Never[int](), func() error { return errBroken }) },
		"a release that had begun": func(c testClock) flux.Flux[int] {
			return holding(flux.Empty[int](), func() error { c.block(2 * time.Second); return errBroken })
		},
		"a release that ends with the cancel": func(c testClock) flux.Flux[int] {
			return holding(flux.Empty[int](), func() error { c.block(time.Second); return errBroken })
		},
		"a panic that waits in a queue": func(c testClock) flux.Flux[int] {
			return flux.Concat(flux.Just(1, 2), c.panicsAfter(0)).Transform(
				ops.PublishOn[int](scheduler.NewBounded(1)), ops.ConcatMap(func(int) flux.Flux[int] { return flux.Never[int]() }))
		},
		"a panic that waits for its rails": func(c testClock) flux.Flux[int] {
			return flux.Pipe3(c.panicsAfter(0), ops.Parallel[int](2), ops.Rails(ops.DelaySubscription[int](time.Hour)), ops.Sequential)
		},
		"a panic that was put off": func(c testClock) flux.Flux[int] {
			return flux.MergeDelayError(c.panicsAfter(0), flux.Never[int]())
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				for terminal, run := range everyTerminal() {
					if terminal == "Chan" {
						continue // Ranging over a channel does not move the virtual clock.
					}
					err := run(c, build(c).Transform(ops.TakeUntilOther[int](flux.Delay(time.Second))))
					assert.Equal(t, 1, timesIn(err, errBroken), "%s returned %v", terminal, err)
					err = run(c.deadline(time.Second), build(c))
					assert.Equal(t, 1, timesIn(err, errBroken), "%s returned %v", terminal, err)
				}
				assert.Empty(t, log.Take())
			})
		})
	}
}

// uncancellable stands for a cancel that is held up on another goroutine.
type uncancellable struct{ flux.Subscriber[int] }

func (u uncancellable) OnSubscribe(up flux.Subscription) {
	u.Subscriber.OnSubscribe(stream.Inert{})
	up.Request(flux.Unbounded)
}

func TestAPanicThatReachedASubscriberIsNotReportedAgain(t *testing.T) {
	log := contract.CaptureLog(t)
	twice := func(op intOperator) intOperator {
		return func(f flux.Flux[int]) flux.Flux[int] { shared := op(f); return flux.Merge(shared, shared) }
	}
	for name, op := range map[string]intOperator{
		"alone": flux.Compose[int](),
		"Share": twice(ops.Share[int]()),
		"Cache": twice(ops.Cache[int](time.Hour)),
		"GroupBy": func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Pipe2(f, ops.GroupBy(func(v int) int { return v }), ops.FlatMap(ops.Grouped[int, int].Flux))
		},
		"Window": func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Pipe2(f, ops.Window[int](5), ops.FlatMap(func(w flux.Flux[int]) flux.Flux[int] { return w }))
		},
		"Parallel": func(f flux.Flux[int]) flux.Flux[int] { return ops.Sequential(ops.Parallel[int](3)(f)) },
		"a call that returns it before being cancelled": ops.MergeWith(flux.New(func(ctx context.Context, down flux.Subscriber[int]) {
			flux.Go(func(ctx context.Context) (int, error) { return 0, scheduler.Sleep(ctx, time.Hour) }).Attach(ctx, uncancellable{down})
		})),
		"a call that returns its context's cause": ops.MergeWith(flux.Go(func(ctx context.Context) (int, error) {
			return 0, fmt.Errorf("cut short: %w", scheduler.Sleep(ctx, time.Hour))
		})),
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				failing := op(flux.Concat(after(milli, flux.Just(1, 2)), c.panicsAfter(time.Second)))
				_, err := failing.Collect(c)
				assert.Equal(t, 1, timesIn(err, errBroken), "it returned %v", err)
				_, err = failing.Transform(ops.OnErrorComplete[int]()).Collect(c)
				require.NoError(t, err)
				assert.Empty(t, log.Take())
			})
		})
	}
}

func TestAFailureToReleaseIsNotLostWithTheCopyOfAPanic(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		_, err := flux.Pipe2(flux.Concat(flux.Just(1, 2, 3), c.panicsAfter(time.Second)),
			ops.GroupBy(func(v int) int { return v }),
			ops.FlatMap(func(g ops.Grouped[int, int]) flux.Flux[int] { return holding(g.Flux(), failToRelease) }),
		).Collect(c)
		assert.Equal(t, 3, timesIn(err, errUnreleased), "it returned %v", err)
		assert.Equal(t, 1, timesIn(err, errBroken), "it returned %v", err)
	})
}

func TestFailuresBeyondSixteenAreLogged(t *testing.T) {
	log := contract.CaptureLog(t)
	onBothClocks(t, func(t *testing.T, c testClock) {
		_, err := flux.Range(0, 20).Transform(
			ops.FlatMap(func(int) flux.Flux[int] { return c.panicsAfter(2 * time.Second) }),
			ops.Timeout[int](time.Second),
		).Collect(c)
		require.ErrorIs(t, err, flux.ErrTimeout)
		assert.Equal(t, 16, timesIn(err, errBroken))
		lines := log.Take()
		assert.Len(t, lines, 4)
		assert.Equal(t, 4, strings.Count(strings.Join(lines, ""), errBroken.Error()))
	})
}

func TestAFailureWithNoTerminalToWaitIsLogged(t *testing.T) {
	log := contract.CaptureLog(t)
	for name, leave := range map[string]func(testClock, flux.Flux[int]){
		"Subscribe": func(c testClock, f flux.Flux[int]) {
			r := contract.Record(c, f, flux.Unbounded)
			c.block(milli)
			r.Cancel()
		},
		"All": func(c testClock, f flux.Flux[int]) {
			for range flux.Merge(f, flux.Delay(milli)).All(c) {
				break
			}
		},
		"Listen": func(c testClock, f flux.Flux[int]) { f.Listen(c.deadline(milli), nil, nil) },
		"Cache": func(c testClock, f flux.Flux[int]) {
			_, err := f.Transform(ops.StartWith(1), ops.Cache[int](time.Hour)).BlockFirst(c)
			assert.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				leave(c, c.panicsAfter(time.Second))
				c.block(time.Minute)
				lines := log.Take()
				require.Len(t, lines, 1)
				assert.Contains(t, lines[0], errBroken.Error())
			})
		})
	}
}

func TestFirstWithValueIsEmptyOnlyIfEverySourceWas(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		empty := after(time.Second, flux.Empty[int]())
		_, err := flux.FirstWithValue(empty, flux.Error[int](errBroken)).Collect(c)
		require.ErrorIs(t, err, errBroken)
		require.NotErrorIs(t, err, flux.ErrEmpty)
		_, err = flux.FirstWithValue(empty, empty).Collect(c)
		require.ErrorIs(t, err, flux.ErrEmpty)
	})
}
