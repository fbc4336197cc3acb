package operators_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/contract"
	ops "github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/virtualtime"
)

const milli = time.Millisecond

var errPitfall = errors.New("pitfall")

type (
	intGroup  = ops.Grouped[int, int]
	textGroup = ops.Grouped[string, string]
	textOp    = flux.Operator[string, string]
)

// scripted plays a timeline such as "a@0 b@30 |@50". With no "|" or "#" it never ends.
func scripted(timeline string) flux.Flux[string] {
	var signals []flux.Flux[string]
	if !strings.ContainsAny(timeline, "|#") {
		signals = append(signals, flux.Never[string]())
	}
	for field := range strings.FieldsSeq(timeline) {
		text, at, _ := strings.Cut(field, "@")
		due, err := strconv.Atoi(at)
		if err != nil {
			panic(err)
		}
		signal := flux.Just(text)
		switch text {
		case "|":
			signal = flux.Empty[string]()
		case "#":
			signal = flux.Error[string](errPitfall)
		}
		signals = append(signals, ops.DelaySubscription[string](time.Duration(due)*milli)(signal))
	}
	return flux.Merge(signals...)
}

// playOut gives f unbounded demand and a day of virtual time, and then cancels it.
// It fails if that leaves a timer or a task.
func playOut[T any](t *testing.T, f flux.Flux[T]) (r *contract.Recorder[T], discarded []T) {
	t.Helper()
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		ctx, reported := contract.Discards[T](ctx)
		r = contract.Record(ctx, f, flux.Unbounded)
		vt.Advance(24 * time.Hour)
		r.Cancel()
		discarded = reported()
	})
	return r, discarded
}

func timelineOf[T any](t *testing.T, f flux.Flux[T]) string {
	t.Helper()
	r, _ := playOut(t, f)
	return r.Timeline()
}

// requireEachOnce checks that the parts together hold 0 to n-1, once each.
func requireEachOnce(t *testing.T, n int, parts ...[]int) {
	t.Helper()
	all := slices.Sorted(slices.Values(slices.Concat(parts...)))
	for i, v := range all {
		if v != i {
			require.Failf(t, "a value was lost or doubled", "found %d where %d belongs", v, i)
		}
	}
	require.Len(t, all, n)
}

func openRange(n int) flux.Flux[int] { return flux.Concat(flux.Range(0, n), flux.Never[int]()) }

func byItself(v int) int { return v }

func byInitial(v string) string { return v[:1] }

// perGroup groups by key, and merges op of each group.
func perGroup[T any, K comparable](key func(T) K, op flux.Operator[T, T], opts ...ops.FlatMapOption) flux.Operator[T, T] {
	return func(source flux.Flux[T]) flux.Flux[T] {
		return flux.Pipe2(source, ops.GroupBy(key),
			ops.FlatMap(func(g ops.Grouped[K, T]) flux.Flux[T] { return op(g.Flux()) }, opts...))
	}
}

func untouched[T any](f flux.Flux[T]) flux.Flux[T] { return f }

// thenClosed marks the end of a group with the value "closed".
func thenClosed(steps ...textOp) textOp {
	return func(f flux.Flux[string]) flux.Flux[string] {
		return flux.Concat(f.Transform(steps...), flux.Just("closed"))
	}
}

func expiringIdle[T any](ttl time.Duration) flux.Operator[T, T] {
	return ops.TimeoutOr(ttl, flux.Empty[T](), ops.WhileIdle())
}
