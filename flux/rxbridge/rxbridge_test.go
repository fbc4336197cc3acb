package rxbridge_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/flux/rxbridge"
)

// A synctest bubble also fails its own test if a goroutine is left blocked in it.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBoom = errors.New("boom")

func queued(items ...rxgo.Item) chan rxgo.Item {
	ch := make(chan rxgo.Item, len(items))
	for _, item := range items {
		ch <- item
	}
	return ch
}

func from[T any](ch <-chan rxgo.Item) flux.Flux[T] {
	return rxbridge.FromObservable[T](func() rxgo.Observable { return rxgo.FromChannel(ch) })
}

func drain(ch <-chan rxgo.Item) (items []rxgo.Item) {
	for item := range ch {
		items = append(items, item)
	}
	return items
}

func recordDiscards(ctx context.Context) (context.Context, *[]any) {
	var dropped []any
	return flux.WithDiscard(ctx, func(v any) { dropped = append(dropped, v) }), &dropped
}

type probe struct {
	flux.Subscription
	signals []any
}

func (p *probe) OnSubscribe(s flux.Subscription) { p.Subscription = s }
func (p *probe) OnNext(v int)                    { p.signals = append(p.signals, v) }
func (p *probe) OnError(err error)               { p.signals = append(p.signals, err) }
func (p *probe) OnComplete()                     { p.signals = append(p.signals, "complete") }

func TestFromOpensForEachSubscription(t *testing.T) {
	f := rxbridge.FromObservable[int](func() rxgo.Observable {
		ch := queued(rxgo.Of(1), rxgo.Of(2))
		close(ch)
		return rxgo.FromChannel(ch)
	})
	for range 2 {
		got, err := f.Collect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int{1, 2}, got)
	}
}

func TestFromEndsAtTheFirstError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := rxbridge.FromObservable[int](func() rxgo.Observable { return rxgo.Just(1, errBoom, 2, 3)() }).Collect(t.Context())
		assert.Equal(t, []int{1}, got)
		assert.Equal(t, errBoom, err)
	})
}

func TestFromRefusesOtherTypes(t *testing.T) {
	ctx, dropped := recordDiscards(t.Context())
	ch := queued(rxgo.Of(1), rxgo.Of("two"), rxgo.Of(3))
	got, err := from[int](ch).Collect(ctx)
	assert.Equal(t, []int{1}, got)
	assert.EqualError(t, err, "rxbridge.FromObservable: got an item of type string, want int")
	assert.Equal(t, []any{"two"}, *dropped)
	assert.Len(t, ch, 1)
}

func TestFromNilItems(t *testing.T) {
	_, err := from[int](queued(rxgo.Of(nil))).BlockFirst(t.Context())
	assert.ErrorContains(t, err, "type <nil>, want int")
	_, err = from[*int](queued(rxgo.Of(nil))).BlockFirst(t.Context())
	assert.NoError(t, err)
	_, err = from[any](queued(rxgo.Of(nil))).BlockFirst(t.Context())
	assert.NoError(t, err)
}

func TestFromBadOpen(t *testing.T) {
	_, err := rxbridge.FromObservable[int](func() rxgo.Observable { return nil }).Collect(t.Context())
	assert.ErrorContains(t, err, "open returned nil")
	_, err = rxbridge.FromObservable[int](func() rxgo.Observable { panic(errBoom) }).Collect(t.Context())
	assert.ErrorAs(t, err, new(*flux.PanicError))
	assert.Panics(t, func() { rxbridge.FromObservable[int](nil) })
}

func TestFromTakesOnlyWhatIsRequested(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ch, p := queued(rxgo.Of(1), rxgo.Of(2), rxgo.Of(3)), &probe{}
		from[int](ch).Subscribe(t.Context(), p)
		p.Request(2)
		synctest.Wait()
		assert.Equal(t, []any{1, 2}, p.signals)
		assert.Len(t, ch, 1)
		p.Cancel()
	})
}

func TestFromLeavesNothingRunningAfterACancel(t *testing.T) {
	for name, open := range map[string]func() rxgo.Observable{
		"Never":     rxgo.Never,
		"Just":      func() rxgo.Observable { return rxgo.Just(1, 2, 3, 4)() },
		"Range+Map": func() rxgo.Observable { return rxgo.Range(0, 1000).Map(identity) },
		"with a context of its own": func() rxgo.Observable {
			return rxgo.Just(1, 2, 3, 4)(rxgo.WithContext(context.Background())).Map(identity, rxgo.WithContext(context.TODO()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := &probe{}
				rxbridge.FromObservable[int](open).Attach(context.WithoutCancel(t.Context()), p)
				p.Request(1)
				synctest.Wait()
				before := len(p.signals)
				p.Cancel()
				p.Request(5)
				synctest.Wait()
				assert.Len(t, p.signals, before)
			})
		})
	}
}

func identity(_ context.Context, v any) (any, error) { return v, nil }

// sendAll is a producer as RxGo's own examples write it, which ignores its context.
func sendAll(_ context.Context, next chan<- rxgo.Item) {
	for i := range 100 {
		next <- rxgo.Of(i)
	}
}

func sendUntilCancelled(ctx context.Context, next chan<- rxgo.Item) {
	for i := 0; rxgo.Of(i).SendContext(ctx, next); i++ {
		time.Sleep(time.Second)
	}
}

func TestDrainReleasesEveryStage(t *testing.T) {
	twice := func(item rxgo.Item) rxgo.Observable { return rxgo.Just(item.V, item.V)() }
	for name, open := range map[string]func() rxgo.Observable{
		"Create":            func() rxgo.Observable { return rxgo.Create([]rxgo.Producer{sendAll}) },
		"Create+Map":        func() rxgo.Observable { return rxgo.Create([]rxgo.Producer{sendAll}).Map(identity) },
		"Defer+Map":         func() rxgo.Observable { return rxgo.Defer([]rxgo.Producer{sendAll}).Map(identity) },
		"Range+FlatMap+Map": func() rxgo.Observable { return rxgo.Range(0, 100).FlatMap(twice).Map(identity) },
		"endless+FlatMap":   func() rxgo.Observable { return rxgo.Defer([]rxgo.Producer{sendUntilCancelled}).FlatMap(twice) },
		"Merge":             func() rxgo.Observable { return rxgo.Merge([]rxgo.Observable{rxgo.Range(0, 9), rxgo.Range(0, 9)}) },
		"Concat":            func() rxgo.Observable { return rxgo.Concat([]rxgo.Observable{rxgo.Range(0, 9), rxgo.Range(0, 9)}) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				first, err := rxbridge.FromObservable[int](open, rxbridge.Drain()).BlockFirst(context.WithoutCancel(t.Context()))
				require.NoError(t, err)
				assert.Zero(t, first)
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestNoTerminalWaitsForTheDraining(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ch := queued(rxgo.Of(1), rxgo.Of(2))
		defer close(ch)
		_, err := rxbridge.FromObservable[int](func() rxgo.Observable { return rxgo.FromChannel(ch) }, rxbridge.Drain()).BlockFirst(t.Context())
		assert.NoError(t, err)
	})
}

func TestFromTakesNothingFromAChannelAfterACancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ch := make(chan rxgo.Item, 2)
		ch <- rxgo.Of(1)
		_, err := rxbridge.FromObservable[int](func() rxgo.Observable { return rxgo.FromChannel(ch).Map(identity) }).BlockFirst(t.Context())
		require.NoError(t, err)
		synctest.Wait()
		ch <- rxgo.Of(2)
		synctest.Wait()
		assert.Len(t, ch, 1)
	})
}

func TestFromKeepsTheObservablesOwnDeadline(t *testing.T) {
	endless := []rxgo.Producer{sendUntilCancelled}
	slow := func(_ context.Context, v any) (any, error) {
		time.Sleep(time.Second)
		return v, nil
	}
	for name, open := range map[string]func(rxgo.Option) rxgo.Observable{
		"source":     func(own rxgo.Option) rxgo.Observable { return rxgo.Defer(endless, own) },
		"source+Map": func(own rxgo.Option) rxgo.Observable { return rxgo.Defer(endless, own).Map(identity) },
		"operator":   func(own rxgo.Option) rxgo.Observable { return rxgo.Defer(endless).Map(identity, own) },
		"Range+Map":  func(own rxgo.Option) rxgo.Observable { return rxgo.Range(0, 1000, own).Map(slow) },
		"Range+FlatMap": func(own rxgo.Option) rxgo.Observable {
			return rxgo.Range(0, 1000, own).FlatMap(func(item rxgo.Item) rxgo.Observable { return rxgo.Just(item.V)().Map(slow) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				own, cancel := context.WithTimeout(t.Context(), 3500*time.Millisecond)
				defer cancel()
				var opts []rxbridge.Option
				if name == "Range+FlatMap" {
					opts = append(opts, rxbridge.Drain())
				}
				got, err := rxbridge.FromObservable[int](func() rxgo.Observable { return open(rxgo.WithContext(own)) }, opts...).Collect(t.Context())
				require.NoError(t, err)
				assert.InDelta(t, 3.5, len(got), 0.5)
				time.Sleep(time.Hour)
			})
		})
	}
}

func TestDeadlineOfARangeNeedsNoItemToBeNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own, cancel := context.WithTimeout(t.Context(), 3500*time.Millisecond)
		defer cancel()
		none := func(any) bool {
			time.Sleep(time.Second)
			return false
		}
		began := time.Now()
		_, err := rxbridge.FromObservable[int](func() rxgo.Observable { return rxgo.Range(0, 1000, rxgo.WithContext(own)).Filter(none) }).Collect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 3500*time.Millisecond, time.Since(began))
		time.Sleep(time.Minute)
	})
}

func TestRangeWithADeadlineEndsOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		fail := func(context.Context, any) (any, error) { return nil, errBoom }
		p := &probe{}
		rxbridge.FromObservable[int](func() rxgo.Observable { return rxgo.Range(0, 9, rxgo.WithContext(own)).Map(fail) }).Attach(t.Context(), p)
		p.Request(1)
		time.Sleep(time.Minute)
		synctest.Wait()
		assert.Equal(t, []any{errBoom}, p.signals)
	})
}

func TestFromDoesNotTakeACancelForCompletion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		p := &probe{}
		// Attach, as Subscribe would hide a wrong ending that operators had acted on.
		rxbridge.FromObservable[int](func() rxgo.Observable {
			return rxgo.Defer([]rxgo.Producer{func(ctx context.Context, _ chan<- rxgo.Item) { <-ctx.Done() }})
		}).Attach(ctx, p)
		p.Request(1)
		cancel(errBoom)
		synctest.Wait()
		assert.Equal(t, []any{errBoom}, p.signals)
	})
}

func TestToIsColdAndKeepsValuesWhole(t *testing.T) {
	source := flux.Concat(flux.Just[any]([]int{1, 2}, errBoom, nil), flux.Error[any](errBoom))
	observable := rxbridge.ToObservable(t.Context(), source)
	for range 2 {
		assert.Equal(t, []rxgo.Item{{V: []int{1, 2}}, {V: errBoom}, {}, {E: errBoom}}, drain(observable.Observe()))
	}
}

func TestToReportsACancelAndDiscardsTheUnread(t *testing.T) {
	for _, byObserver := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, dropped := recordDiscards(context.WithoutCancel(t.Context()))
			ending, cancel := context.WithCancelCause(ctx)
			ours, observer := ending, ctx
			if byObserver {
				ours, observer = ctx, ending
			}
			items := rxbridge.ToObservable(ours, flux.Range(0, math.MaxInt)).Observe(rxgo.WithContext(observer))
			assert.Equal(t, rxgo.Of(0), <-items)
			synctest.Wait()
			cancel(errBoom)
			synctest.Wait()
			assert.ElementsMatch(t, []any{1, 2}, *dropped, "an endless source was read only two ahead")
			assert.Equal(t, []rxgo.Item{{E: errBoom}}, drain(items))
		})
	}
}

func TestToReportsACancelThroughAnUnbufferedChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		same := func(_ context.Context, v any) (any, error) { return v, nil }
		items := rxbridge.ToObservable(ctx, flux.Range(0, 100)).Map(same, rxgo.WithBufferedChannel(0)).Observe()
		synctest.Wait()
		cancel()
		synctest.Wait()
		assert.Equal(t, []rxgo.Item{rxgo.Of(0), rxgo.Error(context.Canceled)}, drain(items))
	})
}

func TestToStopsWhenTheObserverHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := rxbridge.ToObservable(t.Context(), flux.Interval(time.Second)).Take(2).ToSlice(0)
		require.NoError(t, err)
		assert.Equal(t, []any{0, 1}, got)
		time.Sleep(time.Minute)
	})
}

func TestToDoesNotSubscribeForACancelledObserver(t *testing.T) {
	observer, cancel := context.WithCancel(t.Context())
	cancel()
	items := rxbridge.ToObservable(t.Context(), flux.Just(1)).Observe(rxgo.WithContext(observer))
	assert.Equal(t, []rxgo.Item{{E: context.Canceled}}, drain(items))
}

func TestRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := context.WithoutCancel(t.Context())
		f := rxbridge.FromObservable[int](func() rxgo.Observable { return rxbridge.ToObservable(ctx, flux.Range(0, 1000)) })
		want, _ := flux.Range(0, 1000).Collect(ctx)
		got, err := f.Collect(ctx)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		first, err := f.BlockFirst(ctx) // Its cancel must cross both bridges.
		require.NoError(t, err)
		assert.Zero(t, first)
	})
}
