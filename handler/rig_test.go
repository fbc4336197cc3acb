package handler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

const ms = time.Millisecond

var errBoom = errors.New("boom")

// job is an event that says how its own handling goes.
type job struct {
	id, partition, key string
	takes              time.Duration
	fails              int // how many attempts fail
}

// call is one call of Handle.
type call struct {
	id         string
	start, end time.Duration
}

// rig is a handler in virtual time that records its calls and outcomes.
type rig struct {
	*handler.DebouncingParallelHandler[job]
	t        *testing.T
	ctx      context.Context
	vt       *virtualtime.Scheduler
	switches *handler.DisablingService

	lossIsExpected bool // Shutdown may return ErrLost

	calls    []call
	attempts map[string]int
	results  map[string]handler.Result[job]
}

// withRig runs test on a handler with a debounce time of 100 ms and a time to live
// of 1 s, shuts it down, and checks that each accepted event had one outcome.
func withRig(t *testing.T, configure func(*handler.Config[job]), test func(*rig)) {
	t.Helper()
	virtualtime.Run(t, func(ctx context.Context, vt *virtualtime.Scheduler) {
		r := &rig{
			t: t, ctx: ctx, vt: vt, switches: handler.NewDisablingService(),
			attempts: map[string]int{}, results: map[string]handler.Result[job]{},
		}
		cfg := r.config()
		if configure != nil {
			configure(&cfg)
		}
		var err error
		r.DebouncingParallelHandler, err = handler.New(ctx, cfg)
		require.NoError(t, err)
		test(r)
		if err := r.Shutdown(ctx); err != nil {
			require.ErrorIs(t, err, handler.ErrLost)
			require.True(t, r.lossIsExpected, "%v", err)
		}
		stats := r.Stats()
		require.Zero(t, stats.Pending)
		require.Len(t, r.results, int(stats.Accepted))
	})
}

func (r *rig) config() handler.Config[job] {
	props := handler.DefaultProperties()
	props.DebounceTime, props.Backoff = 100*ms, 200*ms
	props.AttemptTimeout = 0 // Some jobs take hours.
	return handler.Config[job]{
		Name:          "jobs",
		PartitionKey:  func(j job) string { return j.partition },
		DebounceKey:   func(j job) string { return j.key },
		LogIdentifier: func(j job) string { return j.id },
		Handle:        r.handle,
		OnOutcome: func(_ context.Context, result handler.Result[job]) {
			if _, twice := r.results[result.Event.id]; twice {
				r.t.Errorf("a second outcome for %s", result.Event.id)
			}
			r.results[result.Event.id] = result
		},
		Properties: props,
		Logger:     slog.New(slog.DiscardHandler),
		Disabling:  r.switches,
	}
}

func (r *rig) handle(ctx context.Context, j job) (err error) {
	i := len(r.calls)
	r.calls = append(r.calls, call{id: j.id, start: r.vt.Elapsed()})
	if j.takes > 0 {
		err = scheduler.Sleep(ctx, j.takes)
	}
	r.calls[i].end = r.vt.Elapsed()
	if r.attempts[j.id]++; r.attempts[j.id] <= j.fails {
		return errBoom
	}
	return err
}

// at moves the clock to when, and emits the jobs there.
func (r *rig) at(when time.Duration, jobs ...job) {
	r.t.Helper()
	r.vt.Advance(when - r.vt.Elapsed())
	for _, j := range jobs {
		require.NoError(r.t, r.Emit(r.ctx, j))
	}
}

// shutDownLosing shuts the handler down, and checks what it says was lost.
func (r *rig) shutDownLosing(ctx context.Context, counts string) error {
	r.t.Helper()
	r.lossIsExpected = true
	err := r.Shutdown(ctx)
	assert.ErrorIs(r.t, err, handler.ErrLost)
	assert.ErrorContains(r.t, err, counts)
	return err
}

func (r *rig) called() (ids []string) {
	for _, c := range r.calls {
		ids = append(ids, c.id)
	}
	return ids
}

func (r *rig) outcomes() map[string]handler.Outcome {
	outcomes := map[string]handler.Outcome{}
	for id, result := range r.results {
		outcomes[id] = result.Outcome
	}
	return outcomes
}

// ownPartitions returns n jobs that each have a partition to themselves.
func ownPartitions(prefix string, n int, takes time.Duration) []job {
	jobs := make([]job, n)
	for i := range jobs {
		id := fmt.Sprint(prefix, i)
		jobs[i] = job{id: id, partition: id, takes: takes}
	}
	return jobs
}

// endsAt returns a context that ends at that virtual time.
func (r *rig) endsAt(when time.Duration) context.Context {
	ctx, cancel := context.WithCancel(r.ctx)
	scheduler.AfterFunc(r.ctx, when-r.vt.Elapsed(), func(context.Context) { cancel() })
	return ctx
}
