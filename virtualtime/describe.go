package virtualtime

import (
	"fmt"
	"reflect"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/env"
)

// shownTimers is how many pending timers a failure lists.
const shownTimers = 8

// stuck explains why g was not met.
func (s *Scheduler) stuck(g *goal) error {
	if g.exhausted {
		return fmt.Errorf("%w at %v: %d tasks have run and there is no end in sight; "+
			"if that many are expected, raise the TaskBudget%s", ErrStuck, s.Elapsed(), g.spent, s.describePending())
	}
	return fmt.Errorf("%w at %v: nothing is left to run, so the wait would never end "+
		"(channels, time.Sleep and goroutines are outside virtual time)%s", ErrStuck, s.Elapsed(), s.describePending())
}

// describePending lists the unfinished work, each item on a new line.
func (s *Scheduler) describePending() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	timers := s.heap.DueBy(env.Never)
	slices.SortFunc(timers, func(a, b *env.Timer) int {
		if a.Before(b) {
			return -1
		}
		return 1
	})
	var text strings.Builder
	for _, t := range timers[:min(len(timers), shownTimers)] {
		due := fmt.Sprintf("due in %v", t.Due()-s.Elapsed())
		if t.Due() == env.Never {
			due = "never due"
		}
		fmt.Fprintf(&text, "\n\tpending: %s, %s", describe(t.Task), due)
	}
	for _, rest := range []struct {
		count int
		what  string
	}{
		{len(timers) - shownTimers, "later timers"},
		{len(s.parked()), "tasks parked in Await or Sleep"},
		{s.queued(), "tasks waiting for a worker"},
	} {
		if rest.count > 0 {
			fmt.Fprintf(&text, "\n\t%s: %d", rest.what, rest.count)
		}
	}
	if text.Len() == 0 {
		return "\n\tno timer or task is pending"
	}
	return text.String()
}

// describe names a task: a user's by its function, and a stage's by its type,
// which is named after its operator.
func describe(task env.Task) string {
	switch task := task.(type) {
	case fmt.Stringer:
		return task.String()
	case *env.Call:
		name := goruntime.FuncForPC(reflect.ValueOf(task.Func).Pointer()).Name()
		return name[strings.LastIndex(name, "/")+1:]
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(reflect.TypeOf(task).String(), "*"), "[")
	pkg, stage, _ := strings.Cut(name, ".")
	return pkg + "." + strings.ToUpper(stage[:1]) + stage[1:]
}
