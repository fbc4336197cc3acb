package virtualtime

import (
	"errors"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/env"
)

var errWaitInProgress = errors.New("virtualtime: the test called synctest.Wait, which Sluice uses itself " +
	"and Go allows to one goroutine at a time; call Scheduler.Advance(0) in its place")

// A driver starts the tasks. It has no goroutine of its own: news or its alarm starts one,
// which waits until every other is blocked, chooses the next task, and runs that itself. So a
// task may block on anything, and tasks run whatever the test's goroutine is waiting for.
type driver struct {
	*Scheduler
	news  atomic.Int64  // whoever raises it from 0 starts a step, and the fields below are then that step's
	end   time.Duration // no later time fits in the bubble's clock
	alarm *time.Timer
	// ambient is the goal while the test's goroutine has none, as in a receive or time.Sleep.
	// It is never met, but it has a budget.
	ambient   *goal
	seen      int64         // the progress at idleSince
	idleSince time.Duration // the horizon counts from here, or from the start of a later goal
}

func newDriver(s *Scheduler) *driver {
	d := &driver{Scheduler: s, end: endOfClock().Sub(s.start)}
	d.alarm = time.AfterFunc(env.Never, func() {
		if d.news.Add(1) == 1 {
			d.run()
		}
	})
	d.resetAmbient()
	return d
}

func (d *driver) resetAmbient() {
	d.ambient = &goal{until: env.Never, met: func() bool { return false }, limits: d.cfg.limits, since: d.Elapsed()}
}

func (d *driver) run() {
	if !waitForOthers() {
		d.fail(errWaitInProgress)
	}
	if d.whyHalted() != nil { // The news is left unread, so no step follows.
		d.alarm.Stop()
		close(d.stopped)
		return
	}
	var task env.Task
	catchExit(func() {
		defer d.endStep(d.news.Load())
		task = d.step()
	}, d.passOn) // A goal's condition calls the test's functions.
	if task != nil {
		d.runTask(task)
	}
}

// endStep starts another if there has been news since it began.
func (d *driver) endStep(read int64) {
	if d.news.Add(-read) > 0 {
		go d.run()
	}
}

// runTask lists task as running until it has returned.
func (d *driver) runTask(task env.Task) {
	d.mu.Lock()
	d.started++
	number := d.started
	d.running[number] = task
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if delete(d.running, number); d.closing || d.afterScripts { // Only then does a goal wait for a task to end.
			d.notify()
		}
	}()
	catchExit(task.Run, d.passOn)
}

// passOn leaves e for the test's goroutine to repeat.
func (d *driver) passOn(e *exit) {
	d.exit.CompareAndSwap(nil, e)
	if d.notify(); d.cancelRun != nil { // The test's goroutine may be blocked where the exit cannot reach it.
		d.cancelRun()
	}
}

// step returns the next task, if one is due. Either it sets the alarm, or it asks for another step.
func (d *driver) step() env.Task {
	g, now := d.goal.Load(), d.Elapsed()
	if g == nil {
		g = d.ambient
	} else if d.exit.Load() != nil && !d.closing {
		d.finishGoal()
		return nil
	}
	if g.reached = g.reached || g.met != nil && g.met(); g.reached {
		g.until = now
	}
	task, last := d.next(g, now)
	if progress := d.progress.Load(); progress != d.seen {
		d.seen, d.idleSince = progress, now
	}
	switch {
	case last && now < g.until: // The clock cannot move until the task blocks, so there is no need to wait for that.
		d.idle(g, now)
	case task != nil:
		d.notify()
	case g.exhausted:
		if !d.giveUp(g) {
			d.fail(d.stuck(g))
		}
	case now >= g.until:
		d.finishGoal()
	default:
		d.idle(g, now)
	}
	return task
}

// waitForOthers waits until every other goroutine in the bubble is blocked. It reports false
// if another goroutine is doing the same.
func waitForOthers() (ok bool) {
	defer func() { ok = recover() == nil }()
	synctest.Wait()
	return true
}

// next takes the task to run. It returns nil if none is due, or if g has no budget left for it.
// It also reports whether the task may be the last of this instant.
func (d *driver) next(g *goal, now time.Duration) (task env.Task, last bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queueEndedWaitsLocked()
	t := d.heap.First(now)
	if t == nil {
		d.trace.settle(now)
		return nil, false
	}
	if now > g.instant && g.met == nil {
		g.instant, g.spent = now, 0
	}
	if g.exhausted = g.spent >= g.budget; g.exhausted {
		return nil, false
	}
	g.spent++
	if d.order != nil && !d.closing {
		ready := runnable(d.heap.DueBy(now))
		next := d.order.choose(ready, now)
		if d.trace != nil {
			next = d.trace.choose(ready, next, now)
		}
		t = ready[next]
	}
	if d.heap.Remove(t); !t.Background {
		d.progress.Add(1)
	}
	return t.Task, !t.Background && d.trace == nil && d.heap.First(now) == nil
}

// idle lets the bubble's clock move, until a timer is due or there is news. The driver
// cannot see the user's own timers, so it knows that a wait is stuck only when the
// horizon has passed.
func (d *driver) idle(g *goal, now time.Duration) {
	if horizon := min(env.Later(max(d.idleSince, g.since), g.horizon), d.end); now < horizon {
		d.setAlarm(min(g.until, horizon), now)
	} else if work := d.nextWork(g); now < work && work <= d.end {
		d.idleSince = work
		d.notify()
	} else if !d.giveUp(g) {
		d.alarm.Stop() // If the test has no timer either, synctest reports a deadlock.
	}
}

func (d *driver) setAlarm(latest, now time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.alarmDue = latest
	if t := d.heap.First(latest); t != nil {
		d.alarmDue = t.Due()
	}
	d.alarm.Reset(d.alarmDue - now)
}

// nextWork is when Sluice next has a reason to move the clock.
func (d *driver) nextWork(g *goal) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.alarmDue = env.Never // The alarm has rung.
	if timers := d.timersLocked(); len(timers) > 0 {
		return min(g.until, timers[0].Due())
	}
	return g.until
}

// giveUp ends the test's wait or, if it is blocked outside Sluice, every other wait. It
// reports false if there is none.
func (d *driver) giveUp(g *goal) bool {
	if g == d.ambient && !d.endParked(d.stuck(g)) {
		return false
	}
	d.finishGoal()
	return true
}

func (d *driver) finishGoal() {
	d.resetAmbient()
	d.notify()
	if d.goal.Swap(nil) != nil {
		d.finished <- struct{}{}
	}
}

// fail is for a fault after which no order can be kept.
func (d *driver) fail(why error) {
	if d.whyHalted() == nil {
		d.addFault(why)
		d.halt(why)
	}
}

// notify tells the driver that there may be a task to run, or that a goal may be met.
func (s *Scheduler) notify() {
	if s.final.Load() == nil && s.driver.news.Add(1) == 1 {
		go s.driver.run()
	}
}

// noteProgress is notify for news that starts the horizon and the watchdog's patience anew.
func (s *Scheduler) noteProgress() {
	s.progress.Add(1)
	s.notify()
}
