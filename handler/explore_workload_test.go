package handler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/virtualtime"
)

var errExplored = errors.New("planned failure")

// An exploredEvent is a plan for one event, and then what became of it.
type exploredEvent struct {
	id             int
	partition, key string
	at, takes      time.Duration
	failures       int
	panics         bool // in place of returning an error
	badKey         bool
	badHook        bool
	impatient      bool // it is sent with TryEmit
	permanent      bool
	retryAfter     time.Duration // 0: it does not ask

	sent     bool
	refusal  error
	emitTook time.Duration
	calls    []exploredCall
	results  []handler.Result[*exploredEvent]
	settled  time.Duration
}

type exploredCall struct {
	start, end time.Duration
	succeeded  bool
}

func (e *exploredEvent) String() string {
	return fmt.Sprintf("event %d (%s/%s)", e.id, e.partition, e.key)
}

func (e *exploredEvent) partitionKey() string {
	if e.badKey {
		panic("planned panic in a key function")
	}
	return e.partition
}

func (e *exploredEvent) failure() error {
	switch {
	case e.permanent:
		return handler.Permanent(errExplored)
	case e.retryAfter > 0:
		return handler.RetryAfter(errExplored, e.retryAfter)
	}
	return errExplored
}

func (e *exploredEvent) debounceKey() string { return e.key }

// An exploredWorkload is random input for a handler. All its times are whole seconds,
// so that arrivals, quiet periods, expiries and the ends of calls often coincide.
type exploredWorkload struct {
	t  testing.TB
	vt *virtualtime.Scheduler

	props    handler.Properties
	workers  int
	keyed    bool
	limited  bool
	toggles  []time.Duration // when the handler is switched off and on, in turn
	shutdown time.Duration   // 0: once it is idle
	deadline time.Duration   // 0: none
	events   []*exploredEvent

	inProgress map[string]*exploredEvent // by partition, from first attempt to last
	started    []*exploredEvent
}

func newExploredWorkload(t testing.TB, vt *virtualtime.Scheduler) *exploredWorkload {
	random := rand.New(rand.NewPCG(vt.Seed(), 1))
	seconds := func(below int) time.Duration { return time.Duration(random.IntN(below)) * time.Second }
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	w := &exploredWorkload{
		t: t, vt: vt, props: *handler.DefaultProperties(), inProgress: map[string]*exploredEvent{},
		workers: 1 + random.IntN(5), keyed: !oneIn(3), limited: oneIn(3),
	}
	w.props.DebounceTime, w.props.Backoff = seconds(3), seconds(3)
	w.props.PartitionTTLFactor, w.props.RetryCount = random.IntN(4), random.IntN(3)
	w.props.MaxBatch = 1
	w.props.MaxWait, w.props.RevisitAfter = math.MaxInt64, 0 // Other workloads have revisits.
	if oneIn(4) {
		w.props.MaxWait = seconds(5)
	}
	if w.limited {
		w.props.BufferSize, w.props.QueueCap, w.props.MaxPending = 1+random.IntN(3), 1+random.IntN(3), 1+random.IntN(6)
	}
	var at time.Duration
	partitions := 1 + random.IntN(6)
	for id := range 5 + random.IntN(36) {
		e := &exploredEvent{
			id: id, partition: fmt.Sprint("p", random.IntN(partitions)), at: at, takes: seconds(2) + seconds(2)*3,
			panics: oneIn(3), badKey: oneIn(25), badHook: oneIn(10), impatient: oneIn(4),
		}
		if w.keyed {
			e.key = fmt.Sprint("k", random.IntN(3))
		}
		if oneIn(4) {
			e.failures = 1 + random.IntN(3)
		}
		if w.events = append(w.events, e); oneIn(2) {
			at += seconds(5)
		}
	}
	length := int(at/time.Second) + 5
	if oneIn(4) {
		off := seconds(length)
		w.toggles, w.props.CatchUpKeys = []time.Duration{off, off + time.Second + seconds(10)}, random.IntN(2)*3
	}
	if oneIn(2) {
		w.shutdown, w.deadline = time.Second+seconds(length), time.Duration(random.IntN(2))*seconds(6)
	}
	return w
}

func (w *exploredWorkload) config() handler.Config[*exploredEvent] {
	cfg := handler.Config[*exploredEvent]{
		Name:         "explored",
		PartitionKey: (*exploredEvent).partitionKey,
		Handle:       w.handle,
		OnOutcome:    w.onOutcome,
		Properties:   &w.props,
		Scheduler:    poolOf(w.workers),
		Logger:       slog.New(slog.DiscardHandler),
		Disabling:    handler.NewDisablingService(),
	}
	if w.keyed {
		cfg.DebounceKey = (*exploredEvent).debounceKey
	}
	return cfg
}

// handle follows the plan of e, and notices if its partition is in use.
func (w *exploredWorkload) handle(ctx context.Context, e *exploredEvent) error {
	if other := w.inProgress[e.partition]; other != nil && other != e {
		w.t.Errorf("overlap at %v: %v is called before %v has finished", w.vt.Elapsed(), e, other)
	}
	if w.inProgress[e.partition] = e; len(e.calls) == 0 {
		w.started = append(w.started, e)
	}
	call := exploredCall{start: w.vt.Elapsed()}
	err := scheduler.Sleep(ctx, e.takes)
	call.end, call.succeeded = w.vt.Elapsed(), err == nil && len(e.calls) >= e.failures
	if e.calls = append(e.calls, call); call.succeeded || len(e.calls) > w.props.RetryCount || err == nil && e.permanent {
		delete(w.inProgress, e.partition)
	}
	switch {
	case call.succeeded || err != nil:
		return err
	case e.panics:
		panic(e.failure())
	default:
		return e.failure()
	}
}

func (w *exploredWorkload) onOutcome(_ context.Context, result handler.Result[*exploredEvent]) {
	e := result.Event
	e.results, e.settled = append(e.results, result), w.vt.Elapsed()
	if e.badHook {
		panic("planned panic in a hook")
	}
}

// publish starts a task for each partition, which passes its events to emit on time.
func (w *exploredWorkload) publish(ctx context.Context, emit func(context.Context, *exploredEvent) error) {
	publishing := map[string]bool{}
	for _, first := range w.events {
		if publishing[first.partition] {
			continue
		}
		publishing[first.partition] = true
		require.NoError(w.t, w.vt.Schedule(ctx, func(ctx context.Context) {
			for _, e := range w.events {
				if e.partition == first.partition {
					require.NoError(w.t, scheduler.Sleep(ctx, e.at-w.vt.Elapsed()))
					began := w.vt.Elapsed()
					e.sent = true
					e.refusal = emit(ctx, e)
					e.emitTook = w.vt.Elapsed() - began
				}
			}
		}))
	}
}

// play runs the workload on our handler to its end, and returns the final counts.
func (w *exploredWorkload) play(ctx context.Context, cfg handler.Config[*exploredEvent]) handler.Stats {
	h, err := handler.New(ctx, cfg)
	require.NoError(w.t, err)
	w.publish(ctx, func(ctx context.Context, e *exploredEvent) error {
		w.checkMemory(h.Stats())
		w.checkStatus(h.Status())
		defer w.checkPartitionLimit(e)
		if e.impatient {
			return h.TryEmit(e)
		}
		return h.Emit(context.WithValue(ctx, exploredKey{}, e), e)
	})
	for i, at := range w.toggles {
		toggle := []func(string) error{cfg.Disabling.Disable, cfg.Disabling.Enable}[i]
		scheduler.AfterFunc(ctx, at, func(context.Context) { require.NoError(w.t, toggle(cfg.Name)) })
	}
	if w.shutdown > 0 { // On a timer, so that it races whatever else is due.
		scheduler.AfterFunc(ctx, w.shutdown, func(ctx context.Context) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if w.deadline > 0 {
				defer scheduler.AfterFunc(ctx, w.deadline, func(context.Context) { cancel() }).Stop()
			}
			if err := h.Shutdown(ctx); ctx.Err() == nil {
				require.True(w.t, err == nil || errors.Is(err, handler.ErrLost), err)
				require.Zero(w.t, h.Stats().Pending, "Shutdown returned early")
			}
		})
	}
	w.vt.Advance(24 * time.Hour)
	idle := h.Stats()
	if err := h.Shutdown(ctx); err != nil {
		require.ErrorIs(w.t, err, handler.ErrLost)
		require.Positive(w.t, w.shutdown)
	}
	return idle
}

// poolOf returns a Scheduler with that many workers. Some have a cap on their queues, so
// that attempts take the longer way to them.
func poolOf(workers int) scheduler.Scheduler {
	if workers%2 == 0 {
		return scheduler.NewBounded(workers, scheduler.QueueCap(2))
	}
	return scheduler.NewBounded(workers)
}
