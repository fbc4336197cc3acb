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

func (c *core) snapshot() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.stats
	s.Pending = s.Accepted - s.Handled - s.Superseded - s.Skipped - s.Failed - s.Abandoned
	for r := range c.runs {
		s.Partitions += r.live[partitions].Load()
		s.DebounceKeys += r.live[debounceKeys].Load()
	}
	if !c.keyed {
		s.DebounceKeys = s.Partitions
	}
	s.Enabled = c.power.enabled.Load()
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

func (c *core) observe(fn func(Attempt)) (stop func()) {
	added := &observer{fn}
	c.changeObservers(func(all []*observer) []*observer { return append(all, added) })
	return func() {
		c.changeObservers(func(all []*observer) []*observer {
			return slices.DeleteFunc(all, func(o *observer) bool { return o == added })
		})
	}
}

func (c *core) changeObservers(change func([]*observer) []*observer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := change(slices.Clone(c.currentObservers()))
	c.observers.Store(&changed)
}

func (c *core) currentObservers() []*observer {
	if all := c.observers.Load(); all != nil {
		return *all
	}
	return nil
}

func (r *run) notifyObservers(attempt Attempt) {
	for _, o := range r.currentObservers() {
		r.protect("Observe", func() { o.notify(attempt) })
	}
}
