package ledger

// catchUp applies CatchUpKeys. It knows the latest pending event of every key. Only
// that one is ever kept, so an event that returns cannot overtake a newer one. The
// zero value keeps no event, and records nothing.
type catchUp struct {
	limit     int
	latest    shrinkingMap[Keys, latestEvent]
	reserved  int      // keys that count against the limit
	returning []*Event // kept events that are due back in the pipeline, oldest first
	closed    bool     // no more events will come, so none is kept from now on
}

type latestEvent struct {
	event    *Event
	reserved bool // The key's next event inherits this, so that the key keeps its place.
}

// latestOf returns the latest pending event that has the keys of e, if it is known.
func (c *catchUp) latestOf(e *Event) *Event { return c.latest.get(e.Keys).event }

// note makes e the latest event of its key. It returns the kept event that e replaces, if any.
func (c *catchUp) note(e *Event) (replaced *Event) {
	if c.limit == 0 {
		return nil
	}
	before := c.latest.get(e.Keys)
	c.latest.set(e.Keys, latestEvent{e, before.reserved})
	if before.event != nil && before.event.Place == Kept {
		return before.event
	}
	return nil
}

// reserve reports whether e, the latest event of its key, can be kept.
func (c *catchUp) reserve(e *Event) bool {
	switch {
	case c.closed:
		return false
	case c.latest.get(e.Keys).reserved:
		return true
	case c.reserved >= c.limit:
		return false
	}
	c.reserved++
	c.latest.set(e.Keys, latestEvent{e, true})
	return true
}

// forget follows the outcome of e.
func (c *catchUp) forget(e *Event) {
	if c.limit == 0 {
		return
	}
	if entry := c.latest.get(e.Keys); entry.event == e {
		if c.latest.delete(e.Keys); entry.reserved {
			c.reserved--
		}
	}
}

// recall makes every kept event due back in the pipeline.
func (c *catchUp) recall(pending *pendingEvents) {
	if c.reserved == 0 {
		return
	}
	c.returning = nil
	for e := range pending.all() {
		if e.Place == Kept {
			c.returning = append(c.returning, e)
		}
	}
}

// next removes and returns the first event that is due back, or nil if there is none.
func (c *catchUp) next() *Event {
	if len(c.returning) == 0 {
		return nil
	}
	e := c.returning[0]
	if c.returning = c.returning[1:]; len(c.returning) == 0 {
		c.returning = nil // An empty slice would keep the whole array.
	}
	return e
}
