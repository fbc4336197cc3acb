package handler

import (
	"context"

	"github.com/sluice/sluice/flux"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/sink"
)

// largeShelf is the use after which an empty map is replaced, as maps do not shrink.
const largeShelf = 1024

// A shelf is what catching up needs: the latest pending event of every key. Only
// that one is ever kept, so an event that returns cannot overtake a newer one.
type shelf struct {
	latest    map[keys]shelved // nil unless catching up is on
	reserved  int              // keys that count against CatchUpKeys
	forgotten int              // entries deleted since latest was made
	closed    bool             // the source has completed, so nothing more is kept
}

type shelved struct {
	event    *event
	reserved bool // passes to the key's next event, which must not lose the place
}

func (s *shelf) forget(e *event) {
	if s.latest == nil {
		return
	}
	if entry := s.latest[e.keys]; entry.event == e {
		if delete(s.latest, e.keys); entry.reserved {
			s.reserved--
		}
		if s.forgotten++; len(s.latest) == 0 && s.forgotten > largeShelf {
			s.latest, s.forgotten = map[keys]shelved{}, 0
		}
	}
}

func (s *shelf) reserve(e *event, limit int) bool {
	if s.closed || s.latest == nil {
		return false
	}
	if !s.latest[e.keys].reserved {
		if s.reserved >= limit {
			return false
		}
		s.reserved++
		s.latest[e.keys] = shelved{e, true}
	}
	return true
}

// catchUp feeds the kept events back in each time that the handler is enabled.
func (r *run) catchUp(source flux.Flux[*event]) flux.Flux[*event] {
	if r.props.CatchUpKeys == 0 {
		return source
	}
	r.shelf.latest = map[keys]shelved{}
	sourceDone := sink.NewUnicast[struct{}](1)
	returning := flux.Pipe3(r.power.watch(),
		operators.Filter(func(enabled bool) bool { return enabled }),
		operators.ConcatMap(func(bool) flux.Flux[*event] { return flux.FromSlice(r.keptEvents()) }),
		operators.TakeUntilOther[*event](sourceDone.Flux()),
	)
	return source.Transform(
		operators.DoOnComplete[*event](sourceDone.Complete),
		operators.MergeWith(returning),
		operators.ConcatWith(flux.Defer(r.closeShelf)),
		operators.Filter(r.admit),
	)
}

// keptEvents returns them oldest first, and leaves them kept until they are admitted.
func (r *run) keptEvents() (found []*event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e := r.ledger.oldest; e != nil; e = e.next {
		if e.place == kept {
			found = append(found, e)
		}
	}
	return found
}

// closeShelf is the last chance for kept events, as shutting down waits for no enabling.
func (r *run) closeShelf(context.Context) flux.Flux[*event] {
	r.mu.Lock()
	r.shelf.closed = true
	r.mu.Unlock()
	return flux.FromSlice(r.keptEvents())
}

// admit notes a new event as its key's latest, or lets a kept one back in.
func (r *run) admit(e *event) bool {
	r.mu.Lock()
	if e.returned || e.place == settled {
		defer r.mu.Unlock()
		back := e.place == kept
		if back {
			r.move(e, inPipeline)
		}
		return back
	}
	before := r.shelf.latest[e.keys]
	r.shelf.latest[e.keys] = shelved{e, before.reserved}
	if before.event != nil && before.event.place == kept {
		r.settleAndUnlock(before.event, &verdict{outcome: Superseded, replacement: e})
	} else {
		r.mu.Unlock()
	}
	return true
}

// skipIfDisabled deals with an event whose turn has come while the handler is
// disabled. It returns the event if that was skipped, and nil if it was kept or a
// newer one will be.
func (r *run) skipIfDisabled(e *event) (skipped *event, disabled bool) {
	if r.power.enabled.Load() {
		return nil, false
	}
	r.mu.Lock()
	// Looked at again under the lock, or keptEvents could miss this one.
	if r.power.enabled.Load() {
		r.mu.Unlock()
		return nil, false
	}
	held := e.group // Once it is kept, it can return at any moment.
	e.group = nil
	defer held.release()
	switch latest := r.shelf.latest[e.keys].event; {
	case e.place == settled:
		r.mu.Unlock()
	case latest != nil && latest != e:
		r.settleAndUnlock(e, &verdict{outcome: Superseded, replacement: latest})
	case r.shelf.reserve(e, r.props.CatchUpKeys):
		if e.handling != nil {
			e.handling.dequeue()
		}
		e.handling, e.returned, e.buffered = nil, true, false // Its quiet period is over.
		r.move(e, kept)
		r.unlockAndReopen()
	default:
		r.settleAndUnlock(e, &verdict{outcome: Skipped})
		r.logSkipped(e)
		return e, true
	}
	return nil, true
}
