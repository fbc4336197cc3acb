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

// listedItems is how many timers, tasks or goroutines a failure lists.
const listedItems = 8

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
	case s.cutShort(g):
		return fmt.Sprintf("the clock ends in the year %d, so it cannot reach %v", endOfClock().Year(), g.until)
	}
	return fmt.Sprintf("at %v Sluice has had nothing to run for %v, so the wait is taken to be endless; "+
		"if a timer of your own is to end it later, raise the Horizon%s", s.Elapsed(), g.horizon, s.describePending())
}

// describePending lists the unfinished work, each item on a new line.
func (s *Scheduler) describePending() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := listSome(s.timersLocked(), "later timers", func(t *env.Timer) string {
		if t.Due() == env.Never {
			return fmt.Sprintf("pending: %s, never due", describe(t.Task))
		}
		return fmt.Sprintf("pending: %s, due in %v", describe(t.Task), t.Due()-s.Elapsed())
	})
	text += listSome(slices.Sorted(maps.Keys(s.running)), "other blocked tasks", func(number uint64) string {
		return "blocked: " + describe(s.running[number])
	})
	if queued := s.queuedLocked(); queued > 0 {
		text += fmt.Sprintf("\n\ttasks waiting for a worker: %d", queued)
	}
	return cmp.Or(text, "\n\tno timer or task is pending")
}

// listSome puts each of the first few items on a new line, and counts the rest.
func listSome[T any](items []T, rest string, line func(T) string) (text string) {
	for _, item := range items[:min(len(items), listedItems)] {
		text += "\n\t" + line(item)
	}
	if more := len(items) - listedItems; more > 0 {
		text += fmt.Sprintf("\n\t%s: %d", rest, more)
	}
	return text
}

// A namedTask is a function, with what a failure calls it.
type namedTask struct {
	env.TaskFunc
	name string
}

func (t namedTask) String() string { return t.name }

// describe names a task, and adds the place of the user's function if the task holds one.
func describe(task env.Task) string {
	task = unwrap(task)
	var name string
	switch task := task.(type) {
	case fmt.Stringer:
		name = task.String()
	case *env.Call:
		name = path.Base(goruntime.FuncForPC(reflect.ValueOf(task.Func).Pointer()).Name())
	default: // A stage's type is named after its operator.
		typeName, _, _ := strings.Cut(strings.TrimPrefix(reflect.TypeOf(task).String(), "*"), "[")
		pkg, stage, _ := strings.Cut(typeName, ".")
		name = pkg + "." + strings.ToUpper(stage[:1]) + stage[1:]
	}
	if stage := reflect.Indirect(reflect.ValueOf(task)); stage.Kind() == reflect.Struct {
		for _, field := range stage.Fields() {
			if field.Kind() != reflect.Func || field.IsNil() {
				continue
			}
			if file, line := startOf(env.Func(field.Pointer())); isUsers(file) {
				return fmt.Sprintf("%s (%s)", name, shortPosition(file, line))
			}
		}
	}
	return name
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
