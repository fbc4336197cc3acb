// Package ledger knows where each accepted event is, and when there is room for more.
package ledger

// A Ledger follows each event of a run from its acceptance to its outcome, and keeps
// its parts in step as the event moves. As an outcome is given only by taking an event
// off the pending list, each gets exactly one, wherever it is when the run ends.
//
// A Ledger and its parts are plain state. They take no lock, and call nobody.
type Ledger struct {
	counts     *Counts
	pending    pendingEvents
	limits     limits
	partitions partitionLimit
	catchUp    catchUp
}

// New returns an empty Ledger that adds to counts.
func New(props Limits, counts *Counts) Ledger {
	return Ledger{counts: counts, limits: limits{props: props}, partitions: partitionLimit{limit: props.MaxPendingPerPartition},
		catchUp: catchUp{limit: props.CatchUpKeys}}
}

// Accept makes the handler answerable for e.
func (l *Ledger) Accept(e *Event) {
	l.counts.Accepted++
	l.pending.add(e)
	l.Move(e, Queued)
	l.limits.buffered++
	l.limits.admit()
}

// Backlog is how many queued events the limits have admitted.
func (l *Ledger) Backlog() int { return l.pending.queued - l.limits.buffered }

// HasNext reports whether Next has an event.
func (l *Ledger) HasNext() bool { return l.Backlog() > 0 || len(l.catchUp.returning) > 0 }

// Next moves an event into the pipeline, and returns it. If it takes the place of a
// kept event, that is returned too, and the caller must supersede it.
func (l *Ledger) Next() (e, replaced *Event) {
	if e = l.catchUp.next(); e == nil {
		e = l.pending.dequeue()
		replaced = l.catchUp.note(e)
	}
	l.Move(e, InPipeline)
	return e, replaced
}

// Keep sets e aside until the handler is enabled, and reports whether there was room.
func (l *Ledger) Keep(e *Event) bool {
	if !l.catchUp.reserve(e) {
		return false
	}
	e.Attempts, e.Group, e.Delayed = nil, nil, false // It has had its quiet period.
	l.Move(e, Kept)
	return true
}

// RecordOutcome reports false if e already has an outcome, or was never accepted.
func (l *Ledger) RecordOutcome(e *Event, outcome Outcome) bool {
	if e.Place == Finished || e.Place == Unaccepted {
		return false
	}
	l.pending.remove(e)
	l.catchUp.forget(e)
	l.Move(e, Finished)
	l.counts.Outcomes[outcome]++
	return true
}

// Abandon records that outcome for every event that is not in a call, and returns them.
func (l *Ledger) Abandon() (abandoned []*Event) {
	l.catchUp, l.limits.buffered = catchUp{}, 0
	for e := range l.pending.all() {
		if e.Place != InCall && l.RecordOutcome(e, Abandoned) {
			abandoned = append(abandoned, e)
		}
	}
	return abandoned
}

// Move changes the place of e, and with it the counts that the limits depend on.
func (l *Ledger) Move(e *Event, to Place) {
	if e.Place == AwaitingWorker {
		l.limits.awaitingWorker--
	}
	if to == AwaitingWorker {
		l.limits.awaitingWorker++
	}
	if to.active() != e.Place.active() {
		change := -1
		if to.active() {
			change = +1
		}
		l.limits.active += change
		l.partitions.add(e.Keys.Partition, change)
	}
	e.Place = to
}

// Full reports whether the buffer is full.
func (l *Ledger) Full() bool { return l.limits.full() }

// Admit lets as many buffered events in as the limits allow.
func (l *Ledger) Admit() { l.limits.admit() }

// Grant returns how many more events may enter.
func (l *Ledger) Grant() int { return l.limits.grant() }

// LiftLimits lets in all that is buffered.
func (l *Ledger) LiftLimits() { l.limits.lifted = true }

// PartitionFull reports whether a partition has reached MaxPendingPerPartition.
func (l *Ledger) PartitionFull(partition string) bool { return l.partitions.full(partition) }

// RoomIn returns a channel that is closed when a partition has room.
func (l *Ledger) RoomIn(partition string) <-chan struct{} { return l.partitions.wait(partition) }

// WakeAll closes all those channels.
func (l *Ledger) WakeAll() { l.partitions.wakeAll() }

// Queued is how many accepted events have not been passed to the pipeline.
func (l *Ledger) Queued() int { return l.pending.queued }

// Oldest returns the event that has been pending longest, or nil.
func (l *Ledger) Oldest() *Event { return l.pending.oldest }

// LatestOf returns the latest pending event that has the keys of e, if it is known.
func (l *Ledger) LatestOf(e *Event) *Event { return l.catchUp.latestOf(e) }

// Recall makes every kept event due back in the pipeline.
func (l *Ledger) Recall() { l.catchUp.recall(&l.pending) }

// RecallForGood is Recall, after which no event is kept.
func (l *Ledger) RecallForGood() {
	if !l.catchUp.closed {
		l.catchUp.closed = true
		l.Recall()
	}
}
