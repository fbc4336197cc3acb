package workload

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/handler"
)

// traffic is a load on a handler. Publishers share out the keys, and each goes
// round its own in order, perKey times.
type traffic struct {
	perKey   int
	debounce time.Duration
	tune     func(*handler.Properties)
	// inTurn holds a key's next event back until its last has been handled.
	inTurn bool
	// gap is the time between events. With 0 they come as fast as they are accepted.
	gap time.Duration
	// stampEvery is n if every nth event is timed from Emit to Handle. Timing all of
	// a flood would add two readings of the clock to each, which flatters the slower side.
	stampEvery int

	// observed gives Sluice an OnOutcome and a Prometheus collector.
	observed bool

	publishers int
	twoKeys    bool
}

func (tr traffic) contender(name string, start starter) Contender {
	return Contender{Name: name, Run: func(t Trial) (Figures, error) { return tr.run(start, t.Size/tr.perKey) }}
}

func (tr traffic) run(start starter, keys int) (Figures, error) {
	r := &trafficRun{traffic: tr, lastHandled: make([]atomic.Int64, keys)}
	if tr.twoKeys {
		r.events = newEvents(keys, 1)
	} else {
		r.events = newEvents(keys, 0)
	}
	total := keys * tr.perKey
	if tr.stampEvery > 0 {
		r.stamps = make([]stamp, total/tr.stampEvery+1)
	}
	d, err := start(debouncerConfig{debounce: tr.debounce, twoKeys: tr.twoKeys, tune: tr.tune, observed: tr.observed, handle: r.handle})
	if err != nil {
		return nil, err
	}

	var flushed time.Duration
	figures, err := timed(total, func() error {
		r.began = time.Now()
		errs := make([]error, tr.publishers)
		var publishers sync.WaitGroup
		for p := range tr.publishers {
			publishers.Go(func() { errs[p] = r.publish(d, p) })
		}
		publishers.Wait()
		flushed = time.Since(r.began)
		return errors.Join(errors.Join(errs...), d.drain())
	})
	if err != nil {
		return nil, err
	}
	figures[HandledShare] = 100 * float64(r.handled.Load()) / float64(total)
	if delays := r.delays(flushed); len(delays) > 0 {
		figures[DelayP50], figures[DelayP99] = float64(delays[len(delays)/2]), float64(delays[len(delays)*99/100])
	}
	if tr.gap > 0 {
		delete(figures, Time) // The publishers set it.
	}
	return figures, r.check()
}

type trafficRun struct {
	traffic
	events []event
	began  time.Time

	lastHandled []atomic.Int64 // each key's latest Seq, which counts from 1
	handled     atomic.Int64
	outOfOrder  atomic.Int64
	stamps      []stamp
}

type stamp struct {
	emitted, started time.Duration
	handled          bool
}

// position is the event's place among those of all publishers.
func (r *trafficRun) position(e event) int { return (e.Seq-1)*len(r.events) + e.Key }

func (r *trafficRun) stampOf(e event) *stamp {
	if r.stampEvery == 0 || r.position(e)%r.stampEvery != 0 {
		return nil
	}
	return &r.stamps[r.position(e)/r.stampEvery]
}

func (r *trafficRun) publish(d debouncer, publisher int) error {
	for pass := range r.perKey {
		for key := publisher; key < len(r.events); key += r.publishers {
			e := r.events[key]
			e.Seq = pass + 1
			for r.inTurn && r.lastHandled[key].Load() < int64(pass) {
				time.Sleep(100 * time.Microsecond)
			}
			if r.gap > 0 {
				time.Sleep(time.Duration(r.position(e))*r.gap - time.Since(r.began))
			}
			if s := r.stampOf(e); s != nil {
				s.emitted = time.Since(r.began)
			}
			if err := d.emit(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *trafficRun) handle(e event) {
	if s := r.stampOf(e); s != nil {
		s.started, s.handled = time.Since(r.began), true
	}
	r.handled.Add(1)
	if r.lastHandled[e.Key].Swap(int64(e.Seq)) >= int64(e.Seq) {
		r.outOfOrder.Add(1)
	}
}

// delays returns, sorted, how long after its quiet period each timed event was
// handled. It leaves out those whose quiet period the flush cut short.
func (r *trafficRun) delays(flushed time.Duration) []time.Duration {
	var delays []time.Duration
	for _, s := range r.stamps {
		if due := s.emitted + r.debounce; s.handled && due <= flushed {
			delays = append(delays, s.started-due)
		}
	}
	slices.Sort(delays)
	return delays
}

func (r *trafficRun) check() error {
	if n := r.outOfOrder.Load(); n > 0 {
		return fmt.Errorf("%d events were handled twice or out of order", n)
	}
	for key := range r.lastHandled {
		if last := r.lastHandled[key].Load(); last != int64(r.perKey) {
			return fmt.Errorf("key %d ended with event %d, want %d", key, last, r.perKey)
		}
	}
	if got, all := r.handled.Load(), int64(len(r.events)*r.perKey); r.inTurn && got != all {
		return fmt.Errorf("%d events were handled, want all %d", got, all)
	}
	return nil
}
