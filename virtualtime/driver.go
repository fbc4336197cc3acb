package virtualtime

import (
	"time"

	"github.com/sluice/sluice/internal/env"
)

// A driver is the goroutine that starts the tasks in a bubble.
type driver struct {
	*bubble
	goal      *goal
	forTest   bool          // the test's goroutine is waiting for the goal
	idleSince time.Duration // when it last had something to do
	alarm     *time.Timer
}

func (b *bubble) startDriver() {
	d := &driver{bubble: b, alarm: time.NewTimer(0)}
	d.finishGoal()
	go d.run()
}

func (d *driver) run() {
	// The goal's condition calls the test's functions, which may end this goroutine.
	d.s.carryExit(func() {
		for d.step() {
		}
		d.alarm.Stop()
		close(d.stopped)
	}, func() {
		d.finishGoal()
		go d.run()
	})
}

// step starts one task, finishes the goal, or waits for something to do. It reports
// whether the driver should go on.
func (d *driver) step() bool {
	if !waitForOthers() {
		d.halt(errWaitInProgress)
	}
	if env.Closed(d.s.halted) {
		return false
	}
	now := d.elapsed()
	select {
	case d.goal = <-d.request:
		d.forTest = true
	default:
	}
	select {
	case <-d.wake:
		d.idleSince = now
	default:
	}
	if d.forTest && d.s.exit.Load() != nil && d.s.whyNoWaiting() == nil {
		d.finishGoal()
	} else if task := d.s.next(d.goal, now); task != nil {
		d.idleSince = now
		d.startTask(task)
	} else if d.forTest && (d.goal.exhausted || now >= d.goal.until) {
		d.finishGoal()
	} else {
		d.idle(now)
	}
	return true
}

// finishGoal lets the test's goroutine go on. While it waits for no goal, as in a
// receive or time.Sleep, tasks run under one that is never met but has a budget.
func (d *driver) finishGoal() {
	if d.forTest {
		d.finished <- struct{}{}
	}
	d.goal, d.forTest = &goal{until: endOfTime, met: func() bool { return false }}, false
}

func (d *driver) startTask(task env.Task) {
	d.s.mu.Lock()
	defer d.s.mu.Unlock()
	if w := asParked(task); w != nil {
		d.latest = w.task
		w.Run()
		return
	}
	d.started++
	d.latest = unwrap(task)
	d.running[d.started] = d.latest
	go d.runTask(d.started, task)
}

func (b *bubble) runTask(number uint64, task env.Task) {
	defer func() {
		b.s.mu.Lock()
		defer b.s.mu.Unlock()
		delete(b.running, number)
		b.notify()
	}()
	b.s.carryExit(task.Run, func() {
		// The test's goroutine may be blocked where the exit cannot reach it.
		if b.s.cancelRun != nil {
			b.s.cancelRun()
		}
	})
}

// idle lets the bubble's clock move, until a timer is due or there is news. The driver
// cannot see the user's own timers, so it knows that a wait is stuck only when the
// horizon has passed.
func (d *driver) idle(now time.Duration) {
	due := min(d.goal.until, d.nextDue())
	if due > d.end || d.goal.exhausted {
		due = min(env.Later(d.idleSince, d.s.cfg.horizon), d.end)
		if now >= due || d.goal.exhausted {
			if d.giveUp() {
				return
			}
			due = env.Never
		}
	}
	if d.alarm.Stop(); due != env.Never {
		d.alarm.Reset(due - now)
	}
	select {
	case <-d.alarm.C:
	case <-d.wake:
		d.idleSince = d.elapsed()
	}
}

func (d *driver) nextDue() time.Duration {
	d.s.mu.Lock()
	defer d.s.mu.Unlock()
	d.latest = nil
	if t := d.s.heap.First(endOfTime); t != nil {
		return t.Due()
	}
	return env.Never
}

// giveUp ends the test's wait or, if it is blocked outside Sluice, every other wait. It
// reports false if that changed nothing.
func (d *driver) giveUp() bool {
	if d.forTest || d.endParked(d.s.stuck(d.goal)) {
		d.finishGoal()
		return true
	}
	if d.goal.exhausted {
		d.halt(d.s.stuck(d.goal))
	}
	return d.goal.exhausted
}

// halt reports at once, as the test's goroutine may now be blocked for good.
func (d *driver) halt(why error) {
	d.s.halt(why)
	d.s.reportFault(d.t)
}

// endParked makes each goroutine in Await or Sleep return why, in its turn.
func (d *driver) endParked(why error) (found bool) {
	d.s.mu.Lock()
	defer d.s.mu.Unlock()
	parked := d.s.parkedLocked()
	for _, w := range parked {
		w.stuck = why
		d.s.endWaitLocked(w)
	}
	return len(parked) > 0
}
