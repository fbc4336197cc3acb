package inject

import (
	"fmt"
	"go/token"
	"reflect"
	"strings"

	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/scheduler"
)

// A Route maps one type of dependency to a scheduler. Make one with [On] or [OnName].
type Route struct {
	name      string
	typ       reflect.Type // nil if only the name is known
	scheduler scheduler.Scheduler
}

// On routes the components that depend on T to s. A type and a pointer to it are
// the same dependency. If T is an interface, any type that implements it matches.
func On[T any](s scheduler.Scheduler) Route {
	check.NotNil("inject.On", "scheduler", s != nil)
	t := reflect.TypeFor[T]()
	for t.Kind() == reflect.Pointer && t.Name() == "" {
		t = t.Elem()
	}
	return Route{name: fullName(t), typ: t, scheduler: s}
}

// OnName is like [On], for a type that is given by its import path and name, such as
// "database/sql.DB". A leading * is ignored. Name a generic type without its type
// arguments; it then matches whatever they are. An interface matches only fields that
// are declared with it, since its methods cannot be found from its name.
//
// Go cannot look a type up by name, so OnName checks only that the name is well
// formed. [Router.For] returns an error if the name would have matched but for its
// letter case, or because it has the package's name in place of the import path.
func OnName(name string, s scheduler.Scheduler) (Route, error) {
	check.NotNil("inject.OnName", "scheduler", s != nil)
	bare := strings.TrimPrefix(name, "*")
	dot := strings.LastIndexByte(bare, '.')
	if dot < 1 || !token.IsIdentifier(bare[dot+1:]) || strings.ContainsAny(bare, "*[], \t") {
		return Route{}, fmt.Errorf("inject: %q is not an import path and a type name, such as database/sql.DB", name)
	}
	return Route{name: bare, scheduler: s}, nil
}

func (r Route) matches(t reflect.Type) bool {
	switch {
	case r.typ == nil && strings.HasPrefix(r.name, "main."):
		return r.name == shortName(t) // In a test, package main has another import path.
	case r.typ == nil:
		return r.name == fullName(t)
	case r.typ.Kind() == reflect.Interface:
		return t.Implements(r.typ) || reflect.PointerTo(t).Implements(r.typ)
	}
	return t == r.typ
}

// resembles reports whether a route that does not match t was probably meant to.
func (r Route) resembles(t reflect.Type) bool {
	return r.typ == nil && (strings.EqualFold(r.name, fullName(t)) || strings.EqualFold(r.name, shortName(t)))
}

func fullName(t reflect.Type) string {
	if t.PkgPath() == "" {
		return t.String()
	}
	name, _, _ := strings.Cut(t.Name(), "[")
	return t.PkgPath() + "." + name
}

func shortName(t reflect.Type) string {
	name, _, _ := strings.Cut(t.String(), "[")
	return name
}
