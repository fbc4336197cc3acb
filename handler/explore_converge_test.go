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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/virtualtime"
)

// A troubledWorkload is random events for a handler, with outages, pauses, limits and a shutdown.
type troubledWorkload struct {
	t      testing.TB
	vt     *virtualtime.Scheduler
	random *rand.Rand

	props    handler.Properties
	workers  int
	events   []*troubledEvent
	outages  []outage
	toggles  []time.Duration // when the handler is switched off and on, in turn
	shutdown time.Duration
	deadline time.Duration // 0: none

	inCall    map[string]bool          // by partition
	called    map[string]int           // by key, the id of its latest call
	notBefore map[string]time.Duration // by key
	revisits  int                      // calls that are running
	draining  bool
	lost      bool // since it began to drain
}

type troubledEvent struct {
	id             int
	partition, key string // The key has the partition in it.
	at, takes      time.Duration
	permanent      bool
	impatient      bool

	accepted bool
	calls    int
	outcomes []handler.Outcome
}

// An outage makes the calls that begin in it fail, ask for a wait, or hang.
type outage struct {
	from, to   time.Duration
	retryAfter time.Duration
	hangs      bool
}

func (w *troubledWorkload) seconds(below int) time.Duration {
	return time.Duration(w.random.IntN(below)) * time.Second
}

func (w *troubledWorkload) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func newTroubledWorkload(t testing.TB, vt *virtualtime.Scheduler) *troubledWorkload {
	random := rand.New(rand.NewPCG(vt.Seed(), 3))
	w := &troubledWorkload{
		t: t, vt: vt, random: random, props: *handler.DefaultProperties(), workers: 1 + random.IntN(5), shutdown: 24 * time.Hour,
		inCall: map[string]bool{}, called: map[string]int{}, notBefore: map[string]time.Duration{},
	}
	p := &w.props
	p.DebounceTime, p.Backoff, p.MaxWait, p.RetryCount = w.seconds(3), w.seconds(2), w.seconds(4), random.IntN(3)
	p.RevisitAfter, p.AttemptTimeout, p.PartitionTTLFactor = time.Second+w.seconds(8), 3*time.Second, random.IntN(3)
	if w.oneIn(3) {
		p.BufferSize, p.QueueCap, p.MaxPending = 1+random.IntN(3), 1+random.IntN(3), 1+random.IntN(6)
	}
	if w.oneIn(3) {
		p.MaxPendingPerPartition = 1 + random.IntN(3)
	}
	if w.oneIn(8) {
		p.CatchUpKeys = random.IntN(3)
	}
	var at time.Duration
	partitions, keys := 1+random.IntN(6), 1+random.IntN(3)
	for id := range 5 + random.IntN(30) {
		e := &troubledEvent{id: id, at: at, takes: w.seconds(3), permanent: w.oneIn(30), impatient: w.oneIn(4)}
		e.partition = fmt.Sprint("p", random.IntN(partitions))
		e.key = fmt.Sprint(e.partition, "/", random.IntN(keys))
		w.events, at = append(w.events, e), at+w.seconds(2)*time.Duration(random.IntN(5))
	}
	length := int(at/time.Second) + 15
	for range random.IntN(3) {
		from := w.seconds(length)
		w.outages = append(w.outages, outage{from, from + w.seconds(40), w.seconds(2) * time.Duration(random.IntN(12)), w.oneIn(4)})
	}
	for range random.IntN(5) {
		at = w.seconds(length / 2)
		if n := len(w.toggles); n > 0 {
			at = w.toggles[n-1] + time.Second + w.seconds(10)
		}
		w.toggles = append(w.toggles, at)
	}
	if w.oneIn(2) {
		w.shutdown, w.deadline = w.seconds(length), w.seconds(2)*time.Duration(random.IntN(10))
	}
	return w
}

func (w *troubledWorkload) config() handler.Config[*troubledEvent] {
	return handler.Config[*troubledEvent]{
		Name:         "troubled",
		PartitionKey: func(e *troubledEvent) string { return e.partition },
		DebounceKey:  func(e *troubledEvent) string { return e.key },
		Handle:       func(ctx context.Context, e *troubledEvent) error { return w.call(ctx, []*troubledEvent{e})[0] },
		OnOutcome: func(_ context.Context, r handler.Result[*troubledEvent]) {
			r.Event.outcomes = append(r.Event.outcomes, r.Outcome)
			w.lost = w.lost || w.draining && r.Outcome != handler.Handled && r.Outcome != handler.Superseded
			assert.Equal(w.t, r.Event.calls, r.Attempts)
			if r.Outcome == handler.Superseded && (r.Replacement.key != r.Event.key || r.Replacement.id <= r.Event.id) {
				w.t.Errorf("%+v was superseded by %+v", r.Event, r.Replacement)
			}
		},
		Properties: &w.props,
		Scheduler:  poolOf(w.workers),
		Logger:     slog.New(slog.DiscardHandler),
		Disabling:  handler.NewDisablingService(),
	}
}

// call checks that the events may be handled now, and returns the error of each.
func (w *troubledWorkload) call(ctx context.Context, events []*troubledEvent) []error {
	now := w.vt.Elapsed()
	if events[0].calls > w.props.RetryCount && !w.draining {
		w.revisits++
		defer func() { w.revisits-- }()
		assert.LessOrEqual(w.t, w.revisits, max(w.workers/2, 1), "revisits at %v", now)
	}
	for _, e := range events {
		if w.inCall[e.partition] || w.called[e.key] > e.id || now < w.notBefore[e.key] || len(e.outcomes) > 0 {
			w.t.Errorf("at %v, a call for %+v overlaps another, is out of order or is early", now, e)
		}
		w.inCall[e.partition], w.called[e.key] = true, e.id
		e.calls++
	}
	var trouble *outage
	for _, o := range w.outages {
		if o.from <= now && now < o.to {
			trouble = &o
		}
	}
	takes := events[0].takes
	if trouble != nil && trouble.hangs {
		takes = time.Hour
	}
	interrupted := scheduler.Sleep(ctx, takes)
	errs := make([]error, len(events))
	for i, e := range events {
		switch w.inCall[e.partition] = false; {
		case interrupted != nil:
			errs[i] = interrupted
		case trouble != nil:
			errs[i], w.notBefore[e.key] = handler.RetryAfter(errExplored, trouble.retryAfter), w.vt.Elapsed()+trouble.retryAfter
		case e.permanent:
			errs[i] = handler.Permanent(errExplored)
		}
	}
	return errs
}

// A troubledHandler is one way to run a workload.
type troubledHandler struct {
	emit      func(context.Context, *troubledEvent) error
	stats     func() handler.Stats
	shutDown  func(context.Context) error
	tellsLoss bool
}

func (w *troubledWorkload) start(ctx context.Context, cfg handler.Config[*troubledEvent]) troubledHandler {
	if w.oneIn(4) {
		return w.startFlux(ctx, cfg)
	}
	h, err := handler.New(ctx, cfg)
	require.NoError(w.t, err)
	started := troubledHandler{stats: h.Stats, shutDown: h.Shutdown, tellsLoss: true}
	started.emit = func(ctx context.Context, e *troubledEvent) error {
		if e.impatient {
			return h.TryEmit(e)
		}
		return h.Emit(ctx, e)
	}
	if w.oneIn(3) {
		idle, err := handler.New(ctx, quietConfig())
		require.NoError(w.t, err)
		p := handler.NewPublisher()
		require.NoError(w.t, errors.Join(handler.Register(p, h), handler.Register(p, idle)))
		started.shutDown = p.Shutdown
	}
	return started
}

func (w *troubledWorkload) startFlux(ctx context.Context, cfg handler.Config[*troubledEvent]) troubledHandler {
	w.props.MaxPending = max(w.props.MaxPending, len(w.events)) // So it reads all of its source, even if it stays disabled.
	w.deadline = 0
	p, err := handler.NewPipeline(cfg)
	require.NoError(w.t, err)
	source, done := sink.NewUnicast[*troubledEvent](math.MaxInt), make(chan struct{})
	require.NoError(w.t, w.vt.Schedule(ctx, func(ctx context.Context) {
		defer close(done)
		_, err := flux.Pipe(source.Flux(), p.CreateFlux).Collect(ctx)
		assert.NoError(w.t, err)
	}))
	return troubledHandler{
		emit:     func(_ context.Context, e *troubledEvent) error { return source.TryEmit(e) },
		stats:    p.Stats,
		shutDown: func(ctx context.Context) error { source.Complete(); return scheduler.Await(ctx, done) },
	}
}

// play runs the workload to its end, and checks what became of the events.
func (w *troubledWorkload) play(ctx context.Context, cfg handler.Config[*troubledEvent]) {
	h := w.start(ctx, cfg)
	byPartition := map[string][]*troubledEvent{}
	for _, e := range w.events {
		if byPartition[e.partition] = append(byPartition[e.partition], e); len(byPartition[e.partition]) > 1 {
			continue
		}
		require.NoError(w.t, w.vt.Schedule(ctx, func(ctx context.Context) {
			for _, e := range byPartition[e.partition] {
				assert.NoError(w.t, scheduler.Sleep(ctx, e.at-w.vt.Elapsed()))
				e.accepted = h.emit(ctx, e) == nil
			}
		}))
	}
	for i, at := range w.toggles {
		toggle := []func(string) error{cfg.Disabling.Disable, cfg.Disabling.Enable}[i%2]
		scheduler.AfterFunc(ctx, at, func(context.Context) { assert.NoError(w.t, toggle(cfg.Name)) })
	}
	told := errors.New("Shutdown did not return")
	scheduler.AfterFunc(ctx, w.shutdown, func(ctx context.Context) {
		if w.shutdown == 24*time.Hour && len(w.toggles)%2 == 0 {
			assert.Zero(w.t, h.stats().Pending, "it did not converge by itself")
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if w.deadline > 0 {
			defer scheduler.AfterFunc(ctx, w.deadline, func(context.Context) { cancel() }).Stop()
		}
		w.draining = true
		told = h.shutDown(ctx)
	})
	w.vt.Advance(48 * time.Hour)
	w.check(h, told)
}

func (w *troubledWorkload) check(h troubledHandler, told error) {
	last, accepted := map[string]*troubledEvent{}, 0
	for _, e := range w.events {
		if !e.accepted {
			assert.Zero(w.t, len(e.outcomes)+e.calls, "%+v", e)
			continue
		}
		require.Len(w.t, e.outcomes, 1, "%+v", e)
		last[e.key] = e
		accepted++
	}
	stats := h.stats()
	assert.Equal(w.t, []int64{int64(accepted), 0, 0}, []int64{stats.Accepted, stats.Pending, stats.KeptFailed + stats.KeptDisabled})
	lossTold := errors.Is(told, handler.ErrLost) || !h.tellsLoss && w.lost
	for _, e := range last {
		outcome := e.outcomes[0]
		chosen := outcome == handler.Failed && e.permanent || outcome == handler.Skipped && w.props.CatchUpKeys < math.MaxInt
		assert.True(w.t, outcome == handler.Handled || chosen || outcome != handler.Superseded && lossTold, "%+v, and %v", e, told)
	}
	assert.True(w.t, told == nil || errors.Is(told, handler.ErrLost) && w.lost || errors.Is(told, context.Canceled), "%v", told)
}

func TestExploredTroubleLeavesNoKeyStaleInSilence(t *testing.T) {
	t.Parallel()
	virtualtime.Explore(t, exploredRuns(t, 200), func(ctx context.Context, vt *virtualtime.Scheduler) {
		w := newTroubledWorkload(t, vt)
		w.play(ctx, w.config())
	})
}

func TestExploredTroubleWithBatchesAndPriorities(t *testing.T) {
	t.Parallel()
	virtualtime.Explore(t, exploredRuns(t, 200), func(ctx context.Context, vt *virtualtime.Scheduler) {
		w := newTroubledWorkload(t, vt)
		cfg := w.config()
		if w.props.MaxBatch = 1 + w.random.IntN(4); !w.oneIn(4) {
			cfg.Handle, cfg.HandleBatch = nil, func(ctx context.Context, events []*troubledEvent) error {
				assert.LessOrEqual(t, len(events), w.props.MaxBatch)
				return handler.BatchError(w.call(ctx, events))
			}
		}
		if cfg.HandleBatch == nil || w.oneIn(2) {
			cfg.Priority = func(e *troubledEvent) int { return e.id % 3 }
		}
		w.play(ctx, cfg)
	})
}
