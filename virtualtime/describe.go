package virtualtime

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/env"
)

// shownTimers is how many pending timers a failure lists.
const shownTimers = 8

// stuck is the error for a goal that was not met.
func (s *Scheduler) stuck(g *goal) error {
	return cmp.Or(s.whyHalted(), fmt.Errorf("%w: %s", ErrStuck, s.whyStuck(g)))
}

func (s *Scheduler) whyStuck(g *goal) string {
	switch halted := s.whyHalted(); {
	case halted != nil:
		return "the clock has stopped: " + halted.Error()
	case g.exhausted:
		return fmt.Sprintf("at %v the budget of %d tasks is used up, with no end in sight; "+
			"if that many are expected, raise the TaskBudget%s", s.Elapsed(), g.spent, s.describePending())
	}
	return fmt.Sprintf("at %v Sluice has had nothing to run for %v, so the wait is taken to be endless; "+
		"if a timer of your own is to end it later, raise the Horizon%s", s.Elapsed(), g.horizon, s.describePending())
}

// describePending lists the unfinished work, each item on a new line.
func (s *Scheduler) describePending() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	timers := s.timersLocked()
	var text strings.Builder
	for _, t := range timers[:min(len(timers), shownTimers)] {
		due := fmt.Sprintf("due in %v", t.Due()-s.Elapsed())
		if t.Due() == env.Never {
			due = "never due"
		}
		fmt.Fprintf(&text, "\n\tpending: %s, %s", describe(t.Task), due)
	}
	blocked := slices.SortedFunc(maps.Keys(s.workers), func(a, b *worker) int { return cmp.Compare(a.number, b.number) })
	for _, w := range blocked[:min(len(blocked), shownTimers)] {
		fmt.Fprintf(&text, "\n\tblocked: %s", describe(w.task))
	}
	for _, rest := range []struct {
		count int
		what  string
	}{
		{len(timers) - shownTimers, "later timers"},
		{len(blocked) - shownTimers, "other blocked tasks"},
		{s.queuedLocked(), "tasks waiting for a worker"},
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
	switch task := unwrap(task).(type) {
	case fmt.Stringer:
		return task.String()
	case *env.Call:
		fn := goruntime.FuncForPC(reflect.ValueOf(task.Func).Pointer())
		file, line := fn.FileLine(fn.Entry())
		return fmt.Sprintf("%s (%s:%d)", path.Base(fn.Name()), path.Base(file), line)
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(reflect.TypeOf(task).String(), "*"), "[")
	pkg, stage, _ := strings.Cut(name, ".")
	return pkg + "." + strings.ToUpper(stage[:1]) + stage[1:]
}

func sortTimers(timers []*env.Timer) {
	slices.SortFunc(timers, func(a, b *env.Timer) int {
		if a.Before(b) {
			return -1
		}
		return 1
	})
}

// show prints a value so that two that differ look different: "1" is not 1, and a
// nil slice is not an empty one.
func show[T any](v T) string {
	switch value := reflect.ValueOf(v); {
	case !value.IsValid():
		return "nil"
	case value.CanInt() || value.CanUint() || value.CanFloat():
		if reflect.TypeFor[T]().Kind() == reflect.Interface {
			return fmt.Sprintf("%T(%v)", v, v)
		}
		return fmt.Sprint(v)
	default:
		return fmt.Sprintf("%#v", v)
	}
}
