package handler

// A tracker follows each event of a run from its acceptance to its outcome, and keeps
// its parts in step as the event moves. As an outcome is given only by taking an event
// off the pending list, each gets exactly one, wherever it is when the run ends.
//
// A tracker and its parts are plain state. They take no lock, and call nobody.
type tracker struct {
	stats      *Stats
	pending    pendingEvents
	limits     limits
	partitions partitionLimit
	catchUp    catchUp
}

func newTracker(props *Properties, stats *Stats) tracker {
	return tracker{stats: stats, limits: limits{props: props}, catchUp: catchUp{limit: props.CatchUpKeys}}
}

// accept makes the handler answerable for e.
func (t *tracker) accept(e *event) {
	t.stats.Accepted++
	t.pending.add(e)
	t.move(e, queued)
	t.limits.buffered++
	t.limits.admit()
}

// backlog is how many queued events the limits have admitted.
func (t *tracker) backlog() int { return t.pending.queued - t.limits.buffered }

func (t *tracker) hasNext() bool { return t.backlog() > 0 || len(t.catchUp.returning) > 0 }

// next moves an event into the pipeline, and returns it. If it takes the place of a
// kept event, that is returned too, and the caller must supersede it.
func (t *tracker) next() (e, replaced *event) {
	if e = t.catchUp.next(); e == nil {
		e = t.pending.dequeue()
		replaced = t.catchUp.note(e)
	}
	t.move(e, inPipeline)
	return e, replaced
}

// keep sets e aside until the handler is enabled, and reports whether there was room.
func (t *tracker) keep(e *event) bool {
	if !t.catchUp.reserve(e) {
		return false
	}
	e.attempts, e.group, e.delayed = nil, nil, false // It has had its quiet period.
	t.move(e, kept)
	return true
}

// recordOutcome reports false if e already has an outcome, or was never accepted.
func (t *tracker) recordOutcome(e *event, outcome Outcome) bool {
	if e.place == finished || e.place == unaccepted {
		return false
	}
	t.pending.remove(e)
	t.catchUp.forget(e)
	t.move(e, finished)
	t.stats.count(outcome)
	return true
}

// abandon records that outcome for every event that is not in a call, and returns them.
func (t *tracker) abandon() (abandoned []*event) {
	t.catchUp, t.limits.buffered = catchUp{}, 0
	for e := range t.pending.all() {
		if e.place != inCall && t.recordOutcome(e, Abandoned) {
			abandoned = append(abandoned, e)
		}
	}
	return abandoned
}

// move changes the place of e, and with it the counts that the limits depend on.
func (t *tracker) move(e *event, to place) {
	if e.place == awaitingWorker {
		t.limits.awaitingWorker--
	}
	if to == awaitingWorker {
		t.limits.awaitingWorker++
	}
	if to.active() != e.place.active() {
		change := -1
		if to.active() {
			change = +1
		}
		t.limits.active += change
		t.partitions.add(e.keys.partition, change)
	}
	e.place = to
}
