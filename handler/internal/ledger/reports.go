package ledger

import "github.com/sluice/sluice/handler/internal/container"

// reportsAtOnce is how many superseded events are taken for one use of the lock.
const reportsAtOnce = 256

// reports follows events until OnOutcome has returned.
type reports struct {
	unreported int // accepted events, pending or not
	round      round

	superseded container.Queue[Supersession]
	reporting  bool           // there is a reporter
	taken      []Supersession // by it
}

// A Supersession is an event, and the one that took its place.
type Supersession struct {
	Old, Next *Event
	number    uint64 // of Old, which may be reused as soon as it has been reported
}

// A round waits for the events that were accepted before it began.
type round struct {
	last uint64
	owed int // 0 once it has ended
	done chan struct{}
}

// Unreported is how many accepted events are pending, or yet to be reported.
func (l *Ledger) Unreported() int { return l.unreported }

// Reported follows the report of an event's outcome.
func (l *Ledger) Reported(e *Event) { l.reported(e.number) }

func (l *Ledger) reported(number uint64) {
	l.unreported--
	if r := &l.round; number <= r.last {
		if r.owed--; r.owed == 0 {
			close(r.done)
		}
	}
}

// Round returns a channel that is closed once all the events so far have been reported.
// A round that has not ended becomes part of the new one.
func (l *Ledger) Round() <-chan struct{} {
	r := &l.round
	if r.owed == 0 {
		r.done = make(chan struct{})
	}
	if r.last, r.owed = l.accepted, l.unreported; r.owed == 0 {
		close(r.done)
	}
	return r.done
}

// NeedsReporter reports whether the caller must see to a call of TakeSuperseded. There is
// one reporter at a time, so an event is reported before the one that took its place is
// reused.
func (l *Ledger) NeedsReporter() bool {
	needed := !l.reporting && l.superseded.Len() > 0
	l.reporting = l.reporting || needed
	return needed
}

// TakeSuperseded returns some events to be reported, after which the caller owes a call of
// SupersededReported.
func (l *Ledger) TakeSuperseded() []Supersession {
	for l.superseded.Len() > 0 && len(l.taken) < reportsAtOnce {
		l.taken = append(l.taken, l.superseded.Pop())
	}
	return l.taken
}

// SupersededReported ends the work of a reporter.
func (l *Ledger) SupersededReported() {
	for _, s := range l.taken {
		l.occupied--
		l.reported(s.number)
	}
	clear(l.taken)
	l.taken, l.reporting = l.taken[:0], false
}
