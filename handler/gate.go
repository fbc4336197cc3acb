package handler

import (
	"context"

	"github.com/sluice/sluice/flux"
)

// intake is the state of the gate at the head of the pipeline. The gate asks for
// one event at a time, so that it takes at most one more once a limit is reached.
type intake struct {
	source  flux.Subscription
	demand  int64 // from the stages below, and not yet passed on
	asked   bool  // a request has not been answered yet
	lifted  bool  // the limits no longer apply
	pending int   // events in the pipeline
	waiting int   // partitions waiting for a worker
}

// gate withholds demand from source while the pipeline is at a limit.
func (r *run[E]) gate(source flux.Flux[*event[E]]) flux.Flux[*event[E]] {
	return flux.New(func(ctx context.Context, down flux.Subscriber[*event[E]]) {
		source.Attach(ctx, &gate[E]{run: r, Subscriber: down})
	})
}

type gate[E any] struct {
	flux.Subscriber[*event[E]]
	run *run[E]
}

func (g *gate[E]) OnSubscribe(source flux.Subscription) {
	g.run.mu.Lock()
	g.run.intake.source = source
	g.run.mu.Unlock()
	g.Subscriber.OnSubscribe(g)
}

func (g *gate[E]) OnNext(e *event[E]) {
	r := g.run
	r.mu.Lock()
	if e.place == inBuffer {
		r.move(e, inPipeline)
	}
	r.intake.asked = false
	ask := r.mayAsk()
	r.enter(e)
	g.Subscriber.OnNext(e)
	if ask {
		r.intake.source.Request(1)
	}
}

func (g *gate[E]) Request(n int64) {
	g.run.adjustGate(func(in *intake) { in.demand += min(n, flux.Unbounded-in.demand) })
}

func (g *gate[E]) Cancel() { g.run.intake.source.Cancel() }

func (r *run[E]) liftLimits() { r.adjustGate(func(in *intake) { in.lifted = true }) }

func (r *run[E]) adjustGate(change func(*intake)) {
	r.mu.Lock()
	change(&r.intake)
	ask := r.mayAsk()
	r.mu.Unlock()
	if ask {
		r.intake.source.Request(1)
	}
}

// mayAsk reports whether the caller must now request an event. It needs the lock.
func (r *run[E]) mayAsk() bool {
	in := &r.intake
	if in.asked || in.demand == 0 || r.ledger.cause != nil {
		return false
	}
	if !in.lifted && (in.pending >= r.props.MaxPending || in.waiting >= r.props.QueueCap) {
		return false
	}
	in.asked = true
	in.demand--
	return true
}

// unlockAndReopen follows a change that may have made room. The request is made
// elsewhere, as it lets in the whole backlog and the caller may be a worker.
func (r *run[E]) unlockAndReopen() {
	ask := r.mayAsk()
	r.mu.Unlock()
	if ask {
		_ = r.gatekeeper.Schedule(r.ctx, func(context.Context) { r.intake.source.Request(1) }) // It has no cap.
	}
}

// move changes the place of e, and keeps count. It needs the lock.
func (r *run[E]) move(e *event[E], to place) {
	if e.place == inPipeline {
		r.intake.pending--
	}
	if e.place = to; to == inPipeline {
		r.intake.pending++
	}
}
