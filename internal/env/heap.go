package env

import "time"

// A Timer runs its Task when it falls due. Stages embed one, so that it costs
// no allocation. Its state belongs to the Timers that it is set on.
type Timer struct {
	Task Task
	// Lane tells the virtual runtime which pipeline the timer belongs to.
	Lane uint16
	// Background is for a timer that nothing waits for. In virtual time it fires when the
	// clock passes it, but it is no pending work, and no reason for the clock to move.
	Background bool

	slot int32 // position in the heap plus one; 0 when not pending
	rank rank
}

// Due is the time at which t was last set to fire.
func (t *Timer) Due() time.Duration { return t.rank.due }

// Before reports whether t fires before other.
func (t *Timer) Before(other *Timer) bool { return t.rank.before(other.rank) }

type rank struct {
	due     time.Duration
	arrival uint64
}

func (r rank) before(other rank) bool {
	return r.due < other.due || r.due == other.due && r.arrival < other.arrival
}

// entry repeats a timer's rank so that sifting reads no timer. When a timer is
// pushed back its entry is left early, and is corrected on reaching the top.
type entry struct {
	rank  rank
	timer *Timer
}

const (
	arity = 4
	// keptEntries is the capacity below which a heap does not shrink.
	keptEntries = 1024
)

// Heap orders timers by due time and then by arrival. The zero value is empty.
// It is not synchronised.
type Heap struct {
	entries  []entry
	arrivals uint64
}

// Len is the number of pending timers.
func (h *Heap) Len() int { return len(h.entries) }

// Has reports whether t is pending.
func (h *Heap) Has(t *Timer) bool { return t.slot != 0 }

// Set adds or moves t, and reports whether it was pending. Pushing a timer
// back, as debouncing does for every event, does not touch the heap.
func (h *Heap) Set(t *Timer, due time.Duration) bool {
	pending := h.Has(t)
	postponed := pending && due >= t.rank.due
	h.arrivals++
	t.rank = rank{due, h.arrivals}
	if !postponed {
		h.Remove(t)
		h.entries = append(h.entries, entry{})
		h.siftUp(len(h.entries)-1, entry{t.rank, t})
	}
	return pending
}

// Remove withdraws t, and reports whether it was pending.
func (h *Heap) Remove(t *Timer) bool {
	if !h.Has(t) {
		return false
	}
	hole, end := int(t.slot-1), len(h.entries)-1
	last := h.entries[end]
	h.entries[end], t.slot = entry{}, 0
	h.entries = h.entries[:end]
	switch {
	case hole == end:
	case hole > 0 && last.rank.before(h.entries[(hole-1)/arity].rank):
		h.siftUp(hole, last)
	default:
		h.siftDown(hole, last)
	}
	if cap(h.entries) > keptEntries && end < cap(h.entries)/4 {
		h.entries = append(make([]entry, 0, 2*end), h.entries...)
	}
	return true
}

// First returns the next timer to fire, or nil if none is due by limit.
func (h *Heap) First(limit time.Duration) *Timer {
	for len(h.entries) > 0 && h.entries[0].rank.due <= limit {
		top := h.entries[0]
		if top.rank == top.timer.rank {
			return top.timer
		}
		h.siftDown(0, entry{top.timer.rank, top.timer})
	}
	return nil
}

// Earliest is a time before which no timer is due.
func (h *Heap) Earliest() time.Duration {
	if len(h.entries) == 0 {
		return Never
	}
	return h.entries[0].rank.due
}

// DueBy returns the timers that are due by limit, in no particular order.
func (h *Heap) DueBy(limit time.Duration) []*Timer { return h.collect(nil, 0, limit) }

func (h *Heap) collect(due []*Timer, i int, limit time.Duration) []*Timer {
	if i >= len(h.entries) || h.entries[i].rank.due > limit {
		return due
	}
	if t := h.entries[i].timer; t.Due() <= limit {
		due = append(due, t)
	}
	for child := range arity {
		due = h.collect(due, i*arity+1+child, limit)
	}
	return due
}

func (h *Heap) siftUp(hole int, e entry) {
	for hole > 0 {
		parent := (hole - 1) / arity
		if !e.rank.before(h.entries[parent].rank) {
			break
		}
		h.place(hole, h.entries[parent])
		hole = parent
	}
	h.place(hole, e)
}

func (h *Heap) siftDown(hole int, e entry) {
	for first := hole*arity + 1; first < len(h.entries); first = hole*arity + 1 {
		least := first
		for child := first + 1; child < min(first+arity, len(h.entries)); child++ {
			if h.entries[child].rank.before(h.entries[least].rank) {
				least = child
			}
		}
		if !h.entries[least].rank.before(e.rank) {
			break
		}
		h.place(hole, h.entries[least])
		hole = least
	}
	h.place(hole, e)
}

func (h *Heap) place(i int, e entry) {
	h.entries[i] = e
	e.timer.slot = int32(i + 1) //nolint:gosec // Two billion timers do not fit in memory.
}
