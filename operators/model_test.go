package operators_test

import (
	"context"
	"flag"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

// modelSettled is long enough for any pipeline here to do all that it can.
const modelSettled = time.Hour

func TestPipelinesAgreeWithSliceModel(t *testing.T) {
	checkModel(t, func(t *rapid.T, w modelWorld) {
		f, values, err := drawModelSource[int64](t)
		want := modelResult{values: values, err: err}
		for range rapid.IntRange(1, 6).Draw(t, "stages") {
			stage := drawModelStage(t, want.admits)
			f, want = stage.op(f), stage.predict(want)
		}

		s := &modelSubscriber{}
		cancelled := s.drive(t, w, f, func() {
			require.Len(t, s.values, int(min(s.requested, int64(len(want.values)))), "all that is requested has come")
		})

		switch {
		case cancelled && want.shuffled:
			require.Subset(t, want.values, s.values)
		case cancelled:
			require.LessOrEqual(t, len(s.values), len(want.values))
			requireSameValues(t, want.values[:len(s.values)], s.values)
		case want.shuffled:
			requireSameValues(t, slices.Sorted(slices.Values(want.values)), slices.Sorted(slices.Values(s.values)))
		default:
			requireSameValues(t, want.values, s.values)
		}
		if !cancelled || len(s.endings) > 0 {
			require.Equal(t, []error{want.err}, s.endings)
			require.Len(t, s.values, len(want.values))
		}
	})
}

func TestEachValueIsDeliveredOrDiscardedOnce(t *testing.T) {
	checkModel(t, func(t *rapid.T, w modelWorld) {
		var mu sync.Mutex
		var issued, discarded []int64
		issue := func(uint8) int64 {
			mu.Lock()
			defer mu.Unlock()
			issued = append(issued, int64(len(issued)))
			return issued[len(issued)-1]
		}
		discard := func(values ...int64) {
			mu.Lock()
			defer mu.Unlock()
			discarded = append(discarded, values...)
		}
		w.ctx = flux.WithDiscard(w.ctx, func(v int64) { discard(v) })
		w.ctx = flux.WithDiscard(w.ctx, func(batch []int64) { discard(batch...) })

		// The source counts in another type, so that what it drops itself is not heard.
		source, _, _ := drawModelSource[uint8](t)
		f := flux.Pipe(source, operators.Map(issue))
		for range rapid.IntRange(1, 5).Draw(t, "stages") {
			f = drawModelStage(t, func(s modelStage) bool { return s.is(modelConserves) }).op(f)
		}

		s := &modelSubscriber{}
		if cancelled := s.drive(t, w, f, func() {}); !cancelled {
			require.Len(t, s.endings, 1)
		}

		mu.Lock()
		defer mu.Unlock()
		t.Logf("delivered %v, discarded %v", s.values, discarded)
		requireSameValues(t, issued, slices.Sorted(slices.Values(slices.Concat(s.values, discarded))))
	})
}

// requireSameValues does not tell a nil slice from an empty one.
func requireSameValues(t *rapid.T, want, got []int64) {
	t.Helper()
	if !slices.Equal(want, got) {
		t.Fatalf("the values differ\nexpected: %v\nactual:   %v", want, got)
	}
}

// A modelWorld is where a pipeline runs, and how its time is moved on.
type modelWorld struct {
	ctx     context.Context
	advance func(time.Duration)
}

// checkModel checks a property in virtual time, and again on real goroutines. The
// cases are the same on every run, unless -rapid.seed asks for others.
func checkModel(t *testing.T, property func(*rapid.T, modelWorld)) {
	for _, setting := range []struct{ name, usual, ours string }{
		{"rapid.seed", "0", "1"}, {"rapid.checks", "100", "500"}, {"rapid.nofailfile", "false", "true"},
	} {
		if flag.Lookup(setting.name).Value.String() == setting.usual {
			require.NoError(t, flag.Set(setting.name, setting.ours))
			t.Cleanup(func() { require.NoError(t, flag.Set(setting.name, setting.usual)) })
		}
	}
	t.Run("virtual", rapid.MakeCheck(func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			virtualtime.Simulate(func(ctx context.Context, vt *virtualtime.Scheduler) {
				property(t, modelWorld{ctx, vt.Advance})
				require.Zero(t, vt.Pending(), "timers or tasks are left")
			})
		})
	}))
	t.Run("goroutines", rapid.MakeCheck(func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			property(t, modelWorld{context.Background(), func(d time.Duration) {
				time.Sleep(d)
				synctest.Wait()
			}})
		})
	}))
}

// modelSubscriber records what it gets, under random demand.
type modelSubscriber struct {
	mu        sync.Mutex
	up        flux.Subscription
	refills   int // how many more times OnNext asks for a value itself
	cancelAt  int // OnNext cancels at this many values
	cancelled bool
	requested int64
	values    []int64
	endings   []error
	breaches  []string
}

// drive subscribes, makes some requests, and then either cancels, which it reports,
// or lifts the limit. It calls whenSettled each time the pipeline has come to rest.
func (s *modelSubscriber) drive(t *rapid.T, w modelWorld, f modelFlux, whenSettled func()) (cancelled bool) {
	s.refills = rapid.SampledFrom([]int{0, 0, 3, 1000}).Draw(t, "refills")
	s.cancelAt = rapid.SampledFrom([]int{0, 0, 0, 0, 0, 1, 4, 40}).Draw(t, "cancel at value")
	s.requested = rapid.Int64Range(0, 3).Draw(t, "first request")
	f.Subscribe(w.ctx, s)
	defer s.up.Cancel() // Nothing may outlive a failing case.

	for range rapid.IntRange(0, 5).Draw(t, "requests") {
		pause := rapid.SampledFrom([]time.Duration{0, time.Millisecond, 7 * time.Millisecond, modelSettled}).Draw(t, "pause")
		if w.advance(pause); pause == modelSettled && !s.cancelled {
			whenSettled()
		}
		s.request(rapid.SampledFrom([]int64{1, 1, 2, 3, 10, 300}).Draw(t, "request"))
	}
	if rapid.IntRange(0, 3).Draw(t, "cancel if 3") == 3 {
		s.cancel()
	} else {
		s.request(flux.Unbounded)
	}
	w.advance(modelSettled)
	require.Empty(t, s.breaches)
	return s.cancelled
}

func (s *modelSubscriber) request(n int64) {
	s.mu.Lock()
	s.requested += min(n, flux.Unbounded-s.requested)
	s.mu.Unlock()
	s.up.Request(n)
}

func (s *modelSubscriber) cancel() {
	s.mu.Lock()
	s.cancelled = true
	s.mu.Unlock()
	s.up.Cancel()
}

func (s *modelSubscriber) OnSubscribe(up flux.Subscription) {
	if s.up = up; s.requested > 0 {
		up.Request(s.requested)
	}
}

func (s *modelSubscriber) OnNext(v int64) {
	s.mu.Lock()
	s.values = append(s.values, v)
	if int64(len(s.values)) > s.requested {
		s.breaches = append(s.breaches, "a value came without demand")
	}
	if len(s.endings) > 0 {
		s.breaches = append(s.breaches, "a value came after the ending")
	}
	s.refills--
	enough, refill := len(s.values) == s.cancelAt, s.refills >= 0
	s.mu.Unlock()
	if enough {
		s.cancel()
	} else if refill {
		s.request(1)
	}
}

func (s *modelSubscriber) OnError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endings = append(s.endings, err)
}

func (s *modelSubscriber) OnComplete() { s.OnError(nil) }
