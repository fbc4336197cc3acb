package handler

import (
	"context"

	"github.com/sluice/sluice/flux"
)

// largestBatch is the most events that the gate asks for at a time.
const largestBatch = 64

// intake is the state of the gate at the head of the pipeline.
type intake struct {
	source  flux.Subscription
	demand  int64 // from the stages below, and not yet passed on
	asked   int64 // events requested and not yet received
	started bool  // there has been a request from below
	lifted  bool  // the limits no longer apply
	pending int   // events in the pipeline
	waiting int   // partitions waiting for a worker
}

// gate withholds demand from source while the pipeline is at a limit.
func (r *run) gate(source flux.Flux[*event]) flux.Flux[*event] {
	return flux.New(func(ctx context.Context, down flux.Subscriber[*event]) {
		source.Attach(ctx, &gate{run: r, Subscriber: down})
	})
}

type gate struct {
	flux.Subscriber[*event]
	run *run
}

func (g *gate) OnSubscribe(source flux.Subscription) {
	g.run.mu.Lock()
	g.run.intake.source = source
	g.run.mu.Unlock()
	g.Subscriber.OnSubscribe(g)
}

func (g *gate) OnNext(e *event) {
	r := g.run
	r.mu.Lock()
	if e.place == inBuffer {
		r.move(e, inPipeline)
	}
	buffered := e.has(listed)
	e.buffered = buffered
	r.intake.asked--
	more := r.grant()
	r.enter(e)
	g.Subscriber.OnNext(e)
	if buffered {
		r.requestElsewhere(more)
	} else {
		r.request(more)
	}
}

func (g *gate) OnError(err error) {
	g.run.end(err)
	g.Subscriber.OnError(err)
}

func (g *gate) Request(n int64) {
	r := g.run
	r.mu.Lock()
	r.intake.demand += min(n, flux.Unbounded-r.intake.demand)
	if r.intake.started {
		r.unlockAndReopen()
		return
	}
	r.intake.started = true
	more := r.grant()
	r.mu.Unlock()
	r.request(more)
}

func (g *gate) Cancel() { g.run.intake.source.Cancel() }

func (r *run) liftLimits() {
	r.mu.Lock()
	r.intake.lifted = true
	r.unlockAndReopen()
}

// grant returns how many events the caller must now request. It needs the lock.
func (r *run) grant() int64 {
	in := &r.intake
	if in.asked > 0 || r.ledger.cause != nil {
		return 0
	}
	batch := largestBatch
	if !in.lifted {
		if in.waiting >= r.props.QueueCap {
			return 0
		}
		// What has been asked for still comes in once QueueCap is reached, so it is kept small beside it.
		batch = max(min(batch, 1+r.props.QueueCap/256, r.props.MaxPending-in.pending), 0)
	}
	in.asked = min(int64(batch), in.demand)
	in.demand -= in.asked
	return in.asked
}

// unlockAndReopen follows a change that may have made room.
func (r *run) unlockAndReopen() {
	more := r.grant()
	r.mu.Unlock()
	r.requestElsewhere(more)
}

func (r *run) request(n int64) {
	if n > 0 {
		r.intake.source.Request(n)
	}
}

// requestElsewhere is for when there may be a backlog. Whoever requests it has to
// deliver it, for as long as publishers keep it up, and the caller is a publisher,
// a worker or a rail with work of its own.
func (r *run) requestElsewhere(n int64) {
	if n > 0 {
		_ = r.gatekeeper.Schedule(r.ctx, func(context.Context) { r.request(n) }) // It has no cap.
	}
}

// move changes the place of e, and keeps count. It needs the lock.
func (r *run) move(e *event, to place) {
	if e.place == inPipeline {
		r.intake.pending--
	}
	if e.place = to; to == inPipeline {
		r.intake.pending++
	}
}
