package inject

import (
	"context"
	"log"
	"log/slog"
	"reflect"
	"slices"
	"strings"
)

// A node is the component, or something that its fields lead to.
type node struct {
	parent *node
	label  string // what this step adds to the path
	typ    reflect.Type
	value  reflect.Value // invalid where only the type is followed
	field  field         // the nearest struct field on the way here
	quiet  bool          // not to be listed as unseen, as it is inside something that has a route or is listed
}

type field struct {
	owner reflect.Type
	index int
}

func (n *node) child(label string, t reflect.Type, v reflect.Value) *node {
	return &node{parent: n, label: label, typ: t, value: v, field: n.field, quiet: n.quiet}
}

func (n *node) path() string {
	var labels []string
	for ; n != nil; n = n.parent {
		labels = append(labels, n.label)
	}
	slices.Reverse(labels)
	return strings.Join(labels, "")
}

// A walk visits every node of one component. It goes breadth first, so that
// paths are short and a long linked list needs no stack.
type walk struct {
	*Router
	queue      []*node
	visited    map[visit]bool
	dynamic    map[reflect.Type]bool
	listed     map[field]bool
	found      []*node // for each route, the first node that matches it
	resembling []*node // for each route, the first node that nearly matches it
	unseen     []string
}

type visit struct {
	typ     reflect.Type
	address uintptr // 0 where only the type is followed
	quiet   bool
}

func newWalk(r *Router) *walk {
	return &walk{
		Router:     r,
		visited:    map[visit]bool{},
		dynamic:    map[reflect.Type]bool{},
		listed:     map[field]bool{},
		found:      make([]*node, len(r.routes)),
		resembling: make([]*node, len(r.routes)),
	}
}

func (w *walk) run(root *node) {
	for w.push(root); len(w.queue) > 0; w.queue = w.queue[1:] {
		w.match(w.queue[0])
		w.expand(w.queue[0])
	}
}

// push queues a node. If no interface can be reached from it, its type tells us
// everything, so its value is dropped. A value that we never read cannot cause a data race.
func (w *walk) push(n *node) {
	if n.value.IsValid() && !w.isDynamic(n.typ) {
		n.value = reflect.Value{}
	}
	w.queue = append(w.queue, n)
}

func (w *walk) match(n *node) {
	for i, route := range w.routes {
		if route.matches(n.typ) {
			n.quiet = true
			if w.found[i] == nil {
				w.found[i] = n
			}
		} else if w.resembling[i] == nil && route.resembles(n.typ) {
			w.resembling[i] = n
		}
	}
}

func (w *walk) expand(n *node) {
	switch n.typ {
	case reflect.TypeFor[context.Context]():
		w.cannotSee(n, "a context")
		return
	case reflect.TypeFor[slog.Logger](), reflect.TypeFor[log.Logger]():
		w.cannotSee(n, "a logger")
		return
	}
	switch n.typ.Kind() {
	case reflect.Func:
		w.cannotSee(n, "a func")
	case reflect.UnsafePointer:
		w.cannotSee(n, "an unsafe.Pointer")
	case reflect.Interface:
		w.expandInterface(n)
	case reflect.Struct:
		w.expandStruct(n)
	case reflect.Pointer:
		w.expandPointer(n)
	case reflect.Map, reflect.Slice, reflect.Array, reflect.Chan:
		w.expandCollection(n)
	}
}

func (w *walk) expandInterface(n *node) {
	switch {
	case !n.value.IsValid():
		w.cannotSee(n, "an interface whose value is not read")
	case n.value.IsNil():
		w.cannotSee(n, "a nil interface")
	default:
		held := n.value.Elem()
		w.push(n.child("", held.Type(), held))
	}
}

func (w *walk) expandPointer(n *node) {
	var target reflect.Value
	if n.value.IsValid() && !n.value.IsNil() {
		if w.revisits(n, n.value.Pointer()) {
			return
		}
		target = n.value.Elem()
	} else if w.revisitsType(n) {
		return
	}
	w.push(n.child("", n.typ.Elem(), target))
}

func (w *walk) expandCollection(n *node) {
	if w.revisitsType(n) {
		return
	}
	if n.typ.Kind() == reflect.Map {
		w.push(n.child("[key]", n.typ.Key(), reflect.Value{}))
	}
	w.push(n.child("[]", n.typ.Elem(), reflect.Value{}))
}

func (w *walk) expandStruct(n *node) {
	if isGuarded(n.typ) && !w.own.contain(n.typ.PkgPath()) && w.isDynamic(n.typ) {
		w.cannotSee(n, "a library's "+n.typ.String()+", which may be in use")
		n.value, n.quiet = reflect.Value{}, true
	}
	if !n.value.IsValid() && w.revisits(n, 0) {
		return
	}
	for i := range n.typ.NumField() {
		f := n.typ.Field(i)
		child := n.child("."+f.Name, f.Type, reflect.Value{})
		child.field = field{n.typ, i}
		if n.value.IsValid() {
			child.value = n.value.Field(i)
		}
		w.push(child)
	}
}

func (w *walk) revisits(n *node, address uintptr) bool {
	v := visit{n.typ, address, n.quiet}
	before := w.visited[v]
	w.visited[v] = true
	return before
}

// revisitsType ends the cycle in a type such as "type Tree []Tree". Only a named type can refer to itself.
func (w *walk) revisitsType(n *node) bool { return n.typ.Name() != "" && w.revisits(n, 0) }

func (w *walk) cannotSee(n *node, what string) {
	if !n.quiet && !w.listed[n.field] {
		w.listed[n.field] = true
		w.unseen = append(w.unseen, n.path()+" ("+what+")")
	}
}

// isDynamic reports whether fields and pointers lead from t to an interface.
func (w *walk) isDynamic(t reflect.Type) bool {
	dynamic, known := w.dynamic[t]
	if !known {
		dynamic = reachesInterface(t, map[reflect.Type]bool{})
		w.dynamic[t] = dynamic
	}
	return dynamic
}

func reachesInterface(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return true
	case reflect.Pointer:
		return reachesInterface(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if reachesInterface(f.Type, seen) {
				return true
			}
		}
	}
	return false
}
