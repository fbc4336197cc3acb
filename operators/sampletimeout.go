package operators

import (
	"context"
	"time"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/internal/env"
	"github.com/sluice/sluice/internal/stream"
)

// SampleTimeout debounces: it emits a value once quiet has passed with no newer
// one, and discards a value that is replaced. With 3 ticks:
//
//	source: --a-----b-c-------d-|
//	result: -----a-------c------(d|)
//
// A source that never goes quiet emits nothing; [SampleConfig] has a MaxWait.
//
// Demand: the source is read without limit. A value that falls due without demand
// waits, and a newer value replaces it.
//
// Termination: when the source completes, the waiting value is emitted first. An
// error or a cancel discards it.
//
// Reactor: Flux.sampleTimeout with Mono.delay.
func SampleTimeout[T any](quiet time.Duration) flux.Operator[T, T] {
	check.NotNegative("operators.SampleTimeout", "quiet", quiet)
	return SampleTimeoutWith(SampleConfig[T]{Quiet: quiet})
}

// SampleConfig configures [SampleTimeoutWith]. Only Quiet is needed.
type SampleConfig[T any] struct {
	// Quiet is how long a value must stay the latest to fall due.
	Quiet time.Duration
	// MaxWait limits how long newer values can put off emitting. This long after the first
	// value of a burst, the latest falls due even if the source is not quiet. 0 means no
	// limit.
	MaxWait time.Duration
	// Merge makes one value of the waiting one and the next. Without it the next
	// replaces the waiting one.
	Merge func(old, next T) T
	// OnSuperseded is given each value that was replaced or merged. If neither it
	// nor Merge is set, such a value is discarded.
	OnSuperseded func(T)
	// Arrival is when a value came, for one that may have been queued on its way
	// here. Its waits count from then, or from now if it is the zero time.
	Arrival func(T) time.Time
	// InOrder promises that nothing below this stage blocks, as when PublishOn comes next.
	// All such stages in one pipeline then emit strictly in the order that their values fall
	// due. Without it, a later value may overtake one whose goroutine is waiting for a core.
	// If the promise is broken, all the pipeline's timers wait for the call that blocks.
	InOrder bool
}

// SampleTimeoutWith is [SampleTimeout] with more settings: it can limit the wait, and
// merge or report the values that are replaced. With a Quiet of 3 ticks and a MaxWait of
// 5:
//
//	source: -a-b-c-d-e------|
//	result: ------c-----e---|
//
// Demand: as SampleTimeout.
//
// Termination: as SampleTimeout, or on a panic in one of the functions.
//
// Reactor: none; it extends Flux.sampleTimeout.
func SampleTimeoutWith[T any](cfg SampleConfig[T]) flux.Operator[T, T] {
	check.NotNegative("operators.SampleTimeoutWith", "Quiet", cfg.Quiet)
	check.NotNegative("operators.SampleTimeoutWith", "MaxWait", cfg.MaxWait)
	if cfg.MaxWait == 0 {
		cfg.MaxWait = env.Never
	}
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		s := &sampleTimeout[T]{cfg: &cfg}
		s.Init(ctx, s, down)
		s.timer.Task = s
		return s
	})
}

type sampleTimeout[T any] struct {
	sampler[T]
	cfg      *SampleConfig[T]
	timer    env.Timer
	deadline time.Duration // from MaxWait
}

func (s *sampleTimeout[T]) OnNext(v T) {
	if err := s.accept(v); err != nil {
		s.Fail(err)
	}
}

func (s *sampleTimeout[T]) arrival(v T) (time.Duration, error) {
	if s.cfg.Arrival != nil {
		if t, err := apply(s.cfg.Arrival, v); err != nil || !t.IsZero() {
			return t.Sub(s.Env.Timers.Origin()), err
		}
	}
	return s.Env.Timers.Elapsed(), nil
}

func (s *sampleTimeout[T]) accept(v T) error {
	now, err := s.arrival(v)
	if err != nil {
		s.Drop(v)
		return err
	}
	s.Lock()
	old, superseded := s.withdraw()
	if !superseded {
		s.deadline = env.Later(now, s.cfg.MaxWait)
	} else if s.cfg.Merge != nil {
		s.Unlock()
		if err := try(func() { v = s.cfg.Merge(old, v) }); err != nil {
			s.Drop(old)
			s.Drop(v)
			return err
		}
		s.Lock()
	}
	s.hold(v)
	if !s.Ended() {
		s.Env.Timers.Set(&s.timer, min(env.Later(now, s.cfg.Quiet), s.deadline))
	}
	if s.Queue.Len() == 1 && !s.Ended() { // That value is held, so there is nothing to deliver.
		s.Unlock()
	} else {
		s.DrainAndUnlock()
	}
	switch {
	case !superseded:
	case s.cfg.OnSuperseded != nil:
		return try(func() { s.cfg.OnSuperseded(old) })
	case s.cfg.Merge == nil:
		s.Drop(old)
	}
	return nil
}

func (s *sampleTimeout[T]) Run() {
	s.Lock()
	if !s.Env.Timers.Pending(&s.timer) {
		s.release()
	}
	s.EnterAndUnlock()
}

// NeverBlocks implements env.Orderly.
func (s *sampleTimeout[T]) NeverBlocks() bool { return s.cfg.InOrder }

func (s *sampleTimeout[T]) OnComplete() {
	s.Stop()
	s.sampler.OnComplete()
}

func (s *sampleTimeout[T]) Stop() { s.Env.Timers.Stop(&s.timer) }

// SampleTimeoutWhen is [SampleTimeout] with a quiet period of its own for each
// value v, which ends when quiet(v) first emits or completes.
//
//	source:   -a-----b-c-----|
//	quiet(a):  --x
//	quiet(b):        ----x
//	quiet(c):          ---|
//	result:   ---a--------c--|
//
// Demand: as SampleTimeout.
//
// Termination: as SampleTimeout. An error from the current period also fails the
// Flux. A newer value or any ending cancels that period.
//
// Reactor: Flux.sampleTimeout.
func SampleTimeoutWhen[T, U any](quiet func(T) flux.Flux[U]) flux.Operator[T, T] {
	check.NotNil("operators.SampleTimeoutWhen", "quiet", quiet != nil)
	return lift(func(ctx context.Context, down flux.Subscriber[T]) flux.Subscriber[T] {
		s := &sampleTimeoutWhen[T, U]{quiet: quiet}
		s.Init(ctx, s, down)
		return s
	})
}

type sampleTimeoutWhen[T, U any] struct {
	sampler[T]
	quiet  func(T) flux.Flux[U]
	period *stream.Trigger[U]
}

func (s *sampleTimeoutWhen[T, U]) OnNext(v T) {
	s.Stop()
	companion, err := apply(s.quiet, v)
	if err != nil {
		s.Drop(v)
		s.Fail(err)
		return
	}
	var period *stream.Trigger[U]
	period = stream.NewTrigger[U](s.Env, func(_ bool, err error) { s.periodEnded(period, err) })
	s.Lock()
	open := !s.Ended()
	if open {
		s.period = period
	}
	s.replaceAndUnlock(v, false)
	if open {
		companion.Attach(s.Env.Inner(), period)
	}
}

func (s *sampleTimeoutWhen[T, U]) periodEnded(period *stream.Trigger[U], err error) {
	s.Lock()
	current := s.period == period
	if current && err == nil {
		s.release()
	}
	s.DrainAndUnlock()
	if current && err != nil {
		s.Fail(err)
	} else {
		s.Env.DropError(err)
	}
}

func (s *sampleTimeoutWhen[T, U]) OnComplete() {
	s.Stop()
	s.sampler.OnComplete()
}

func (s *sampleTimeoutWhen[T, U]) Stop() {
	s.Lock()
	period := s.period
	s.period = nil
	s.Unlock()
	if period != nil {
		period.Cancel()
	}
}
