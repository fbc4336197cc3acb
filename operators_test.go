package sluice_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ms = time.Millisecond

var errBoom = errors.New("boom")

// after emits the values once d has passed.
func after[T any](d time.Duration, values ...T) flux.Flux[T] {
	return operators.DelaySubscription[T](d)(flux.Just(values...))
}

// timeline runs f in virtual time. It returns each value, and last the ending, with
// its time in milliseconds.
func timeline[T any](t *testing.T, f flux.Flux[T]) (signals []string, err error) {
	t.Helper()
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		note := func(what any) { signals = append(signals, fmt.Sprint(what, "@", vt.Elapsed().Milliseconds())) }
		if err = f.ForEach(ctx, func(v T) error { note(v); return nil }); err != nil {
			note("error")
		} else {
			note("complete")
		}
	})
	return signals, err
}

func assertTimeline[T any](t *testing.T, f flux.Flux[T], want ...string) {
	t.Helper()
	got, err := timeline(t, f)
	assert.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestGroupBy(t *testing.T) {
	assertTimeline(t, flux.Pipe2(
		flux.Concat(after(10*ms, "ant", "bee"), after(10*ms, "ape", "asp"), after(10*ms, "bat")),
		operators.GroupBy(func(word string) byte { return word[0] }),
		operators.FlatMap(func(g operators.Grouped[byte, string]) flux.Flux[[]string] {
			return operators.Buffer[string](2)(g.Flux())
		}),
	), "[ant ape]@20", "[bee bat]@30", "[asp]@30", "complete@30")
}

func TestSampleTimeout(t *testing.T) {
	assertTimeline(t, flux.Pipe(
		flux.Concat(after(0, "a"), after(60*ms, "b"), after(150*ms, "c"), after(30*ms, "d")),
		operators.SampleTimeout[string](100*ms),
	), "b@160", "d@240", "complete@240")
}

func TestTimeout(t *testing.T) {
	source := flux.Concat(after(90*ms, "a"), after(90*ms, "b"), after(110*ms, "late"))
	got, err := timeline(t, operators.Timeout[string](100*ms)(source))
	assert.Equal(t, []string{"a@90", "b@180", "error@280"}, got)
	assert.ErrorIs(t, err, flux.ErrTimeout)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestParallelRunOn(t *testing.T) {
	onWorkers := func(workers int) flux.Flux[int] {
		return flux.Defer(func(ctx context.Context) flux.Flux[int] {
			return flux.Pipe4(flux.Range(1, 4),
				operators.Parallel[int](2),
				operators.RunOn[int](scheduler.NewBounded(workers)),
				operators.Rails(operators.TryMap(func(n int) (int, error) { return n * n, scheduler.Sleep(ctx, 100*ms) })),
				operators.Sequential,
			)
		})
	}
	assertTimeline(t, onWorkers(2), "1@100", "4@100", "9@200", "16@200", "complete@200")
	assertTimeline(t, onWorkers(1), "1@100", "9@200", "4@300", "16@400", "complete@400")
}

func TestRetryWhen(t *testing.T) {
	source := flux.Concat(flux.Just("try"), flux.Error[string](errBoom))
	got, err := timeline(t, operators.RetryWhen[string](operators.Backoff(3, 100*ms).Jitter(0))(source))
	assert.Equal(t, []string{"try@0", "try@100", "try@300", "try@700", "error@700"}, got)
	assert.ErrorIs(t, err, flux.ErrRetriesExhausted)
	assert.ErrorIs(t, err, errBoom)
}

// The rest are the nine cases with which the original handler is tested. The
// debounce time is 100 ms, a call takes as long, and e2 always fails.

type event struct{ name, key, partition string }

func (e event) String() string { return e.name }

var (
	e1 = event{"e1", "k1", "p1"}
	e2 = event{"e2", "k1", "p1"}
	e3 = event{"e3", "k2", "p1"}
	e4 = event{"e4", "k3", "p2"}
	e5 = event{"e5", "k1", "p3"}
	e6 = event{"e6", "k1", "p1"}
)

type original struct {
	*handler.Pipeline[event]
	switches *handler.DisablingService
	calls    map[event]int
	outcomes map[event]handler.Outcome
}

func newOriginal(t *testing.T, enable map[string]bool) *original {
	t.Helper()
	o := &original{switches: handler.NewDisablingService(), calls: map[event]int{}, outcomes: map[event]handler.Outcome{}}
	props := handler.DefaultProperties()
	props.DebounceTime, props.RetryCount, props.Backoff, props.Enable = 100*ms, 2, 10*ms, enable
	var err error
	o.Pipeline, err = handler.NewPipeline(handler.Config[event]{
		Name:         "original",
		PartitionKey: func(e event) string { return e.partition },
		DebounceKey:  func(e event) string { return e.key },
		Handle: func(ctx context.Context, e event) error {
			o.calls[e]++
			if err := scheduler.Sleep(ctx, 100*ms); err != nil || e != e2 {
				return err
			}
			return errBoom
		},
		OnOutcome:  func(_ context.Context, r handler.Result[event]) { o.outcomes[r.Event] = r.Outcome },
		Properties: props,
		Logger:     slog.New(slog.DiscardHandler),
		Disabling:  o.switches,
	})
	require.NoError(t, err)
	return o
}

func TestEventsArePartitionedByKey(t *testing.T) {
	partitions := newOriginal(t, nil).Partition(flux.Just(e1, e2, e3, e4, e5, e6))
	assertTimeline(t, operators.FlatMap(operators.CollectList[event]())(partitions),
		"[e4]@0", "[e5]@0", "[e1 e2 e3 e6]@0", "complete@0")
}

func TestEventsAreDebouncedByKey(t *testing.T) {
	assertTimeline(t, newOriginal(t, nil).Debounce(flux.Just(e1, e2, e3, e4, e5, e6)), "e3@0", "e4@0", "e6@0", "complete@0")
}

func TestEventsAreDebouncedByKeyAndTime(t *testing.T) {
	source := operators.DelayElements[event](50 * ms)(flux.Just(e1, e2, e3, e4, e5, e6))
	assertTimeline(t, newOriginal(t, nil).Debounce(source), "e2@200", "e3@250", "e4@300", "e6@300", "complete@300")
}

// assertAroundRetries checks the cases in which e3 follows e2's three attempts, which
// start at from. Those take 300 ms, and their two backoffs 10 to 15 and 10 to 30.
func assertAroundRetries(t *testing.T, f flux.Flux[event], from int) {
	t.Helper()
	got, err := timeline(t, f)
	require.NoError(t, err)
	require.Len(t, got, 5)
	var e3At int
	_, err = fmt.Sscanf(got[2], "e3@%d", &e3At)
	require.NoError(t, err, got)
	assert.GreaterOrEqual(t, e3At, from+420)
	assert.LessOrEqual(t, e3At, from+445)
	assert.Equal(t, []string{
		fmt.Sprint("e4@", from+100), fmt.Sprint("e5@", from+100), got[2], fmt.Sprint("e6@", from+2000), fmt.Sprint("complete@", from+2000),
	}, got)
}

func TestEventsAreDebouncedAndPartitioned(t *testing.T) {
	o := newOriginal(t, nil)
	assertAroundRetries(t, o.CreateFlux(flux.Concat(flux.Just(e1), after(50*ms, e2, e3, e4, e5), after(2000*ms, e6))), 150)
	assert.Equal(t, map[event]int{e2: 3, e3: 1, e4: 1, e5: 1, e6: 1}, o.calls)
	assert.Equal(t, handler.Superseded, o.outcomes[e1])
}

func TestErrorsDoNotEndTheFlux(t *testing.T) {
	o := newOriginal(t, nil)
	assertAroundRetries(t, o.CreateFlux(flux.Concat(flux.Just(e2, e3, e4, e5), after(2000*ms, e6))), 100)
	assert.Equal(t, handler.Superseded, o.outcomes[e2], "it is kept until e6 comes")
}

func TestErrorsAreRetried(t *testing.T) {
	o := newOriginal(t, nil)
	assertTimeline(t, o.CreateFlux(flux.Concat(flux.Just(e2), after(2000*ms, e6))), "e6@2100", "complete@2100")
	assert.Equal(t, map[event]int{e2: 3, e6: 1}, o.calls)
}

func TestAHandlerCanBeDisabled(t *testing.T) {
	o := newOriginal(t, nil)
	require.NoError(t, o.switches.Disable("original"))
	assertTimeline(t, o.CreateFlux(flux.Just(e3, e4, e5)), "e3@0", "e4@0", "e5@0", "complete@0")
	assert.Empty(t, o.calls)
}

func TestAHandlerCanBeEnabledAgain(t *testing.T) {
	o := newOriginal(t, nil)
	require.NoError(t, o.switches.Disable("original"))
	require.NoError(t, o.switches.Enable("original"))
	assertTimeline(t, o.CreateFlux(flux.Just(e3, e4, e5)), "e3@100", "e4@100", "e5@100", "complete@100")
	assert.Equal(t, map[event]int{e3: 1, e4: 1, e5: 1}, o.calls)
}

func TestAHandlerCanBeDisabledAtStartUp(t *testing.T) {
	o := newOriginal(t, map[string]bool{"original": false})
	assertTimeline(t, o.CreateFlux(flux.Just(e3, e4, e5)), "e3@0", "e4@0", "e5@0", "complete@0")
	assert.Equal(t, map[event]handler.Outcome{e3: handler.Skipped, e4: handler.Skipped, e5: handler.Skipped}, o.outcomes)
	assert.Empty(t, o.calls)
}
