package inject

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/scheduler"
)

// A Router chooses schedulers for components. It never changes, and any goroutine
// may use it. Make one with [NewRouter].
type Router struct {
	fallback scheduler.Scheduler
	routes   []Route
	own      modules
}

// NewRouter returns a Router that gives a component the scheduler of the first
// route that matches any of its dependencies, or else fallback.
func NewRouter(fallback scheduler.Scheduler, routes ...Route) *Router {
	check.NotNil("inject.NewRouter", "fallback", fallback != nil)
	for _, route := range routes {
		check.NotNil("inject.NewRouter", "a route's scheduler", route.scheduler != nil)
	}
	return &Router{fallback: fallback, routes: slices.Clone(routes), own: ownModules()}
}

// For returns the scheduler for component, which must be a pointer to a struct.
//
// Call it while setting the program up, once the component's dependencies are set.
// It reads your own structs without a lock, so no other goroutine may be assigning to
// their pointer or interface fields. A library's handle, such as a *sql.DB, may
// already be in use.
func (r *Router) For(component any) (scheduler.Scheduler, error) {
	choice, err := r.Explain(component)
	return choice.Scheduler, err
}

// A Choice is a scheduler and the reason for it.
type Choice struct {
	// Scheduler is what [Router.For] returns.
	Scheduler scheduler.Scheduler
	// Dependency is the type of the route that won, by import path and name. It
	// is empty for the fallback.
	Dependency string
	// Path names the fields that lead from the component to that dependency, such as
	// "Orders.repository.db".
	Path string
	// Unseen lists the fields that could hide a dependency, each with the reason.
	// A field that several paths reach is listed once, and nothing is listed
	// inside a dependency that has a route.
	Unseen []string
}

// String describes the choice, with a line for each unseen field.
func (c Choice) String() string {
	reason := "no mapped dependency: runs on the fallback"
	if c.Dependency != "" {
		reason = fmt.Sprintf("runs on the scheduler for %s, found at %s", c.Dependency, c.Path)
	}
	return strings.Join(append([]string{reason}, c.Unseen...), "\n  cannot see into ")
}

// Explain is like [Router.For], but also gives the reason for the choice.
func (r *Router) Explain(component any) (Choice, error) {
	v := reflect.ValueOf(component)
	switch {
	case r.fallback == nil:
		return Choice{}, errors.New("inject: the Router was not made by NewRouter")
	case v.Kind() == reflect.Func:
		return Choice{}, fmt.Errorf("inject: cannot see what a %T uses; pass a pointer to a struct that holds its dependencies", component)
	case v.Kind() != reflect.Pointer || v.Type().Elem().Kind() != reflect.Struct:
		return Choice{}, fmt.Errorf("inject: the component must be a pointer to a struct, got %T", component)
	case v.IsNil():
		return Choice{}, fmt.Errorf("inject: the component is a nil %T", component)
	}

	w := newWalk(r)
	w.run(&node{label: cmp.Or(v.Type().Elem().Name(), "struct"), typ: v.Type(), value: v})
	for i, route := range r.routes {
		if found := w.found[i]; found != nil {
			return Choice{Scheduler: route.scheduler, Dependency: route.name, Path: found.path(), Unseen: w.unseen}, nil
		}
		if near := w.resembling[i]; near != nil {
			return Choice{}, fmt.Errorf("inject: the route for %q misses %s, whose import path and name are %q",
				route.name, near.path(), fullName(near.typ))
		}
	}
	return Choice{Scheduler: r.fallback, Unseen: w.unseen}, nil
}
