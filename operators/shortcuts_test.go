package operators_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

func panicOn(bad, v int) int {
	if v == bad {
		panic(v)
	}
	return v
}

func TestAPanicIsTheSameOverAListAndOverASink(t *testing.T) {
	values := []int{1, 2, 3, 4, 5, 6}
	filled := func() flux.Flux[int] {
		s := sink.NewUnicast[int](len(values))
		for _, v := range values {
			require.NoError(t, s.TryEmit(v))
		}
		s.Complete()
		return s.Flux()
	}
	stages := flux.Compose(
		ops.Map(func(v int) int { return panicOn(2, v) }),
		ops.Filter(func(v int) bool { return panicOn(3, v) != 1 }),
		ops.Reduce(0, func(sum, v int) int { return sum + panicOn(6, v) }),
	)
	for name, source := range map[string]func() flux.Flux[int]{
		"Range":     func() flux.Flux[int] { return flux.Range(1, len(values)) },
		"FromSlice": func() flux.Flux[int] { return flux.FromSlice(values) },
		"a sink":    filled,
	} {
		var skipped []any
		sum, err := source().Transform(stages, ops.OnErrorContinue[int](func(_ error, v any) { skipped = append(skipped, v) })).BlockLast(t.Context())
		require.NoError(t, err, name)
		assert.Equal(t, 4+5, sum, name)
		assert.Equal(t, []any{2, 3, 6}, skipped, name)

		_, err = source().Transform(stages).BlockLast(t.Context())
		var panicked *flux.PanicError
		require.ErrorAs(t, err, &panicked, name)
		assert.Equal(t, 2, panicked.Value, name)
		assert.Contains(t, string(panicked.Stack), "panicOn", name)
	}
}

// A shortCutTrial builds one random pipeline, and logs every call of a user's function.
type shortCutTrial struct {
	*rand.Rand
	hide bool // every source is wrapped, so that no short cut applies
	log  []string
}

func (s *shortCutTrial) note(name string, v any) { s.log = append(s.log, fmt.Sprint(name, " ", v)) }

func (s *shortCutTrial) hidden(f flux.Flux[int]) flux.Flux[int] {
	if !s.hide {
		return f
	}
	return flux.Defer(func(context.Context) flux.Flux[int] { return f })
}

// list returns a function, so that nothing is drawn once the pipeline is running.
func (s *shortCutTrial) list() func(first int) flux.Flux[int] {
	kind, length, stages := s.IntN(3), []int{0, 1, 2, 3, 7, 40}[s.IntN(6)], s.stages()
	return func(first int) flux.Flux[int] {
		values := make([]int, length)
		for i := range values {
			values[i] = first + i
		}
		return stages(s.hidden([]flux.Flux[int]{flux.Range(first, length), flux.Just(values...), flux.FromSlice(values)}[kind]))
	}
}

func (s *shortCutTrial) stages() intOp {
	var stages []intOp
	for range s.IntN(4) {
		name, n, bad := fmt.Sprint("stage ", s.IntN(1000)), 2+s.IntN(3), s.IntN(300)
		call := func(v int) int { s.note(name, v); return panicOn(bad, v) }
		stages = append(stages, []intOp{
			ops.Map(func(v int) int { return call(v) + n }),
			ops.Filter(func(v int) bool { return call(v)%n != 0 }),
		}[s.IntN(2)])
	}
	return flux.Compose(stages...)
}

func (s *shortCutTrial) flatMap() intOp {
	list, delayEvery := s.list(), 2+s.IntN(20)
	inner := func(v int) flux.Flux[int] {
		if s.note("inner", v); v%delayEvery == 0 {
			return list(v).Transform(ops.DelaySubscription[int](time.Duration(1+v) * milli))
		}
		return list(v)
	}
	limit := ops.Concurrency([]int{1, 3, 256, math.MaxInt}[s.IntN(4)])
	return []intOp{ops.FlatMap(inner, limit), ops.FlatMapSequential(inner, limit), ops.ConcatMap(inner)}[s.IntN(3)]
}

func (s *shortCutTrial) filledSink() flux.Flux[int] {
	count := 1 + s.IntN(100)
	in := sink.NewUnicast[int](count)
	for v := range count {
		s.note("emit", in.TryEmit(v))
	}
	[]func(){in.Complete, func() { in.Fail(errPitfall) }}[s.IntN(2)]()
	return s.hidden(in.Flux()).Transform(ops.PublishOn[int](scheduler.NewBounded(1), ops.Prefetch(100+s.IntN(200))), s.stages())
}

func (s *shortCutTrial) run(t *testing.T) {
	virtualtime.Run(t, func(ctx context.Context, _ *virtualtime.Scheduler) {
		f := s.list()(s.IntN(10))
		if s.IntN(4) == 0 {
			f = s.filledSink()
		} else if s.IntN(4) > 0 {
			f = f.Transform(s.flatMap(), s.stages())
		}
		f = []intOp{flux.Compose[int](), ops.Take[int](1 + s.IntN(20)), ops.DelayElements[int](time.Second), ops.Count[int]()}[s.IntN(4)](f)
		s.note("ending", f.ForEach(ctx, func(v int) error { s.note("value", v); return nil }))
	})
}

func TestAShortCutChangesNoValueEndingOrOrderOfCalls(t *testing.T) {
	endings := map[bool]int{}
	for seed := range uint64(500) {
		short, long := &shortCutTrial{Rand: rand.New(rand.NewPCG(seed, 0))}, &shortCutTrial{Rand: rand.New(rand.NewPCG(seed, 0)), hide: true}
		short.run(t)
		long.run(t)
		require.Equal(t, long.log, short.log, "seed %d", seed)
		endings[strings.Contains(long.log[len(long.log)-1], "panic")]++
	}
	assert.Len(t, endings, 2, "some pipelines panic, and some do not")
}

func TestASinkThatLendsItsQueueHoldsAsMuchAsTwoQueuesWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, unblock := sink.NewUnicast[int](10), make(chan struct{})
		got := 0
		in.Flux().Transform(ops.PublishOn[int](scheduler.NewBounded(1), ops.Prefetch(50))).
			Listen(t.Context(), func(int) { <-unblock; got++ }, nil)
		accepted := 0
		for ; in.TryEmit(accepted) == nil; accepted++ {
			synctest.Wait()
		}
		assert.Equal(t, 60, accepted)
		close(unblock)
		synctest.Wait()
		assert.Equal(t, 60, got)
		in.Complete()
	})
}

func TestAGoroutineThatIsUsedAgainIsNotLeftLockedToAThread(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	goroutine := func(context.Context, int) (string, error) {
		header, _, _ := strings.Cut(string(debug.Stack()), "\n")
		assert.NotContains(t, header, "locked to thread")
		runtime.LockOSThread()
		runtime.LockOSThread()
		return strings.Fields(header)[1], nil
	}
	count, err := flux.Pipe3(flux.Range(0, 2000), ops.MapConcurrent(64, goroutine), ops.Distinct[string](), ops.Count[string]()).BlockLast(t.Context())
	require.NoError(t, err)
	assert.Less(t, count, 2000, "no goroutine was used twice")
}
