package handler

import (
	"slices"
	"time"
)

// Stats is a snapshot of a handler. In every one, Accepted is the sum of the five
// outcomes and Pending.
type Stats struct {
	Accepted   int64
	Handled    int64
	Superseded int64
	Skipped    int64
	Failed     int64
	Abandoned  int64
	// Pending counts the accepted events that have no outcome yet.
	Pending int64
	// Refused counts the events that were not accepted.
	Refused int64
	// Retries counts the calls of Handle that were not an event's first.
	Retries int64
	// Partitions and DebounceKeys count those that are in memory.
	Partitions   int64
	DebounceKeys int64
	Enabled      bool
}

func (s *Stats) count(outcome Outcome) {
	switch outcome {
	case Handled:
		s.Handled++
	case Superseded:
		s.Superseded++
	case Skipped:
		s.Skipped++
	case Failed:
		s.Failed++
	case Abandoned:
		s.Abandoned++
	}
}

// Stats returns the counts over all subscriptions to [Pipeline.CreateFlux].
func (p *Pipeline[E]) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.stats
	s.Pending = s.Accepted - s.Handled - s.Superseded - s.Skipped - s.Failed - s.Abandoned
	for r := range p.runs {
		s.Partitions += r.live[partitions].Load()
		s.DebounceKeys += r.live[debounceKeys].Load()
	}
	if p.cfg.DebounceKey == nil {
		s.DebounceKeys = s.Partitions
	}
	s.Enabled = p.power.enabled.Load()
	return s
}

// An Attempt describes one call of Handle that has returned.
type Attempt struct {
	// Number is 1 for an event's first call.
	Number int
	// Lag is the event's age when the call began.
	Lag      time.Duration
	Duration time.Duration
	Err      error
}

type observer struct{ notify func(Attempt) }

// Observe calls fn after each call of Handle, on its worker, until stop is called.
// It is for metrics, and fn must be quick.
func (p *Pipeline[E]) Observe(fn func(Attempt)) (stop func()) {
	added := &observer{fn}
	p.changeObservers(func(all []*observer) []*observer { return append(all, added) })
	return func() {
		p.changeObservers(func(all []*observer) []*observer {
			return slices.DeleteFunc(all, func(o *observer) bool { return o == added })
		})
	}
}

func (p *Pipeline[E]) changeObservers(change func([]*observer) []*observer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	changed := change(slices.Clone(p.currentObservers()))
	p.observers.Store(&changed)
}

func (p *Pipeline[E]) currentObservers() []*observer {
	if all := p.observers.Load(); all != nil {
		return *all
	}
	return nil
}

func (r *run[E]) notifyObservers(attempt Attempt) {
	for _, o := range r.currentObservers() {
		r.protect("Observe", func() { o.notify(attempt) })
	}
}
