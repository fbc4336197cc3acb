package flux_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
)

//nolint:bodyclose // read closes each body.
func TestAResponsesBodyCanBeReadAtAnyLaterStage(t *testing.T) {
	text := strings.Repeat("body", 1<<18)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }))
	defer server.Close()
	type responses = flux.Flux[*http.Response]
	get := func(ctx context.Context) (*http.Response, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		require.NoError(t, err)
		return server.Client().Do(request)
	}
	read := func(r *http.Response) (int, error) {
		defer r.Body.Close()
		body, err := io.ReadAll(r.Body)
		return len(body), err
	}
	guarded := func(int) responses {
		return flux.Go(get).Transform(ops.Timeout[*http.Response](time.Minute), ops.Retry[*http.Response](1))
	}
	for name, source := range map[string]responses{
		"Go":            flux.Go(get),
		"FromFunc":      flux.FromFunc(get),
		"FromFuncOn":    flux.FromFuncOn(scheduler.NewBounded(1), get),
		"FlatMap":       ops.FlatMap(guarded)(flux.Just(1, 2)),
		"ConcatMap":     ops.ConcatMap(guarded)(flux.Just(1, 2)),
		"MapConcurrent": ops.MapConcurrent(2, func(ctx context.Context, _ int) (*http.Response, error) { return get(ctx) })(flux.Just(1, 2)),
	} {
		t.Run(name, func(t *testing.T) {
			sizes, err := ops.TryMap(read)(source).Collect(t.Context())
			require.NoError(t, err)
			afterwards, err := source.Collect(t.Context())
			require.NoError(t, err)
			require.NotEmpty(t, afterwards)
			for i, response := range afterwards {
				size, err := read(response)
				require.NoError(t, err)
				assert.Equal(t, []int{len(text), len(text)}, []int{sizes[i], size})
			}
		})
	}
}

// keeping is a call that succeeds, and gives its context away.
func keeping(kept *context.Context) flux.Flux[int] {
	return flux.Go(func(ctx context.Context) (int, error) { *kept = ctx; return 1, nil }) //nolint:fatcontext // It is not nested.
}

func TestACallsContextLastsUntilTheTerminalsEnds(t *testing.T) {
	for name, op := range map[string]intOperator{
		"completion":        flux.Compose[int](),
		"a cancel":          flux.Compose(ops.ConcatWith(flux.Never[int]()), ops.Take[int](1)),
		"a timeout in time": flux.Compose(ops.Timeout[int](time.Second), ops.Retry[int](1)),
		"a sibling's error": ops.MergeWith(after(time.Second, flux.Error[int](errBroken)).Transform(ops.OnErrorComplete[int]())),
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				var kept context.Context
				_, err := op(keeping(&kept)).Collect(c.deadline(time.Hour))
				require.NoError(t, err)
				require.NoError(t, kept.Err())
				require.ErrorIs(t, scheduler.Sleep(kept, 2*time.Hour), errDeadline)
				assert.Equal(t, time.Hour, c.elapsed())
			})
		})
	}
}

func TestACallsContextEndsWhenAStageBelowFails(t *testing.T) {
	refuse := ops.TryMap(func(int) (int, error) { return 0, errBroken })
	for name, test := range map[string]struct {
		op   intOperator
		want error
	}{
		"for good":       {refuse, errBroken},
		"OnErrorResume":  {flux.Compose(refuse, ops.OnErrorReturn(0)), errBroken},
		"Retry":          {flux.Compose(refuse, ops.Retry[int](0), ops.OnErrorComplete[int]()), errBroken},
		"TimeoutOr":      {flux.Compose(ops.ConcatWith(flux.Never[int]()), ops.TimeoutOr(time.Second, flux.Just(0))), flux.ErrTimeout},
		"Share":          {flux.Compose(refuse, ops.Share[int]()), errBroken},
		"Cache":          {flux.Compose(refuse, ops.Cache[int](time.Hour)), errBroken},
		"FirstWithValue": {func(f flux.Flux[int]) flux.Flux[int] { return flux.FirstWithValue(refuse(f), flux.Delay(time.Second)) }, errBroken},
		"OnErrorContinue": {func(f flux.Flux[int]) flux.Flux[int] {
			return flux.Just(1).Transform(ops.FlatMap(func(int) flux.Flux[int] { return refuse(f) }), ops.OnErrorContinue[int](func(error, any) {}))
		}, errBroken},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				var kept context.Context
				var done <-chan struct{}
				_, _ = keeping(&kept).Transform(ops.DoOnNext(func(int) { done = kept.Done() }), test.op).Collect(c)
				require.ErrorIs(t, context.Cause(kept), test.want)
				require.NoError(t, scheduler.Await(c.deadline(time.Hour), done))
			})
		})
	}
}

func TestWhoeverWaitsOnACallsContextWakesAfterGarbageCollections(t *testing.T) {
	for _, ending := range []string{"the terminal's context", "a failure below"} {
		t.Run(ending, func(t *testing.T) {
			onBothClocks(t, func(t *testing.T, c testClock) {
				var woken atomic.Int32
				wakeOn := func(done <-chan struct{}) { <-done; woken.Add(1) }
				type key struct{}
				calls := flux.Range(0, 4).Transform(ops.MapConcurrent(1, func(ctx context.Context, way int) (int, error) {
					switch way {
					case 0:
						go wakeOn(ctx.Done())
					case 1, 2:
						if way == 2 { // Package context cannot see through this, and starts a goroutine.
							ctx = context.WithValue(ctx, key{}, way)
						}
						child, cancel := context.WithCancel(ctx)
						go func() { defer cancel(); wakeOn(child.Done()) }()
					default:
						context.AfterFunc(ctx, func() { woken.Add(1) })
					}
					return way, nil
				}))
				if ending == "a failure below" {
					calls = flux.Concat(calls, after(time.Minute, flux.Error[int](errBroken)))
				}
				calls.Listen(c.deadline(time.Hour), nil, func(error) {})
				for range 3 {
					c.block(time.Second)
					runtime.GC()
				}
				assert.Zero(t, woken.Load())
				if c.block(time.Minute); ending != "a failure below" {
					c.block(time.Hour)
				}
				assert.EqualValues(t, 4, woken.Load())
			})
		})
	}
}

// objectsAfterCollecting waits for cleanups too, which run on a goroutine of the runtime's.
func objectsAfterCollecting() int {
	for range 3 {
		cleaned := make(chan struct{})
		runtime.AddCleanup(new(*int), func(done chan struct{}) { close(done) }, cleaned)
		runtime.GC()
		<-cleaned
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapObjects)
}

func useDone(ctx context.Context) (int, error) {
	_, cancel := context.WithCancel(ctx)
	cancel()
	return 0, nil
}

const manyCalls = 5000

func TestMemoryStaysFlatOverManyCallsThatUseTheirContext(t *testing.T) {
	for name, parent := range map[string]context.Context{"one that can end": t.Context(), "one that cannot": context.Background()} {
		t.Run(name, func(t *testing.T) {
			var objects []int
			calls := 0
			_, err := flux.Range(0, manyCalls).Transform(
				ops.ConcatMap(func(int) flux.Flux[int] { return flux.FromFunc(useDone).Transform(ops.Timeout[int](time.Hour)) }),
				ops.DoOnNext(func(int) {
					if calls++; calls%(manyCalls/10) == 0 {
						objects = append(objects, objectsAfterCollecting())
					}
				}),
			).BlockLast(parent)
			require.NoError(t, err)
			assert.Less(t, objects[9]-objects[0], manyCalls/2, "%v", objects)
		})
	}
}

func TestMemoryStaysFlatOverManyPipelinesUnderOneContext(t *testing.T) {
	before := objectsAfterCollecting()
	for range manyCalls {
		_, err := flux.FromFunc(useDone).BlockLast(t.Context())
		require.NoError(t, err)
	}
	assert.Eventually(t, func() bool { return objectsAfterCollecting()-before < manyCalls/5 }, time.Minute, milli)
}

func TestTheContextOfAcquireLastsUntilReleaseHasReturned(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c testClock) {
		var acquiredWith context.Context
		_, err := flux.Using(ownContext,
			func(context.Context) flux.Flux[int] { return flux.Never[int]() },
			func(_, ctx context.Context) error { acquiredWith = ctx; return scheduler.Sleep(ctx, time.Second) }, //nolint:fatcontext // It is not nested.
		).Collect(c.deadline(time.Second))
		assert.Same(t, errDeadline, err)
		assert.Equal(t, 2*time.Second, c.elapsed())
		assert.Error(t, acquiredWith.Err())
	})
}
