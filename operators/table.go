package operators

import "maps"

// shrinkAbove is the size of map from which giving memory back is worth a copy.
const shrinkAbove = 256

// table finds the groups of a GroupBy by their keys. It needs no map while it has one
// group, as a GroupBy inside a group often does, and it gives memory back, which Go's
// maps do not.
type table[K comparable, T any] struct {
	first *group[K, T]
	rest  *overflow[K, T]
}

type overflow[K comparable, T any] struct {
	groups map[K]*group[K, T]
	peak   int
}

func (t *table[K, T]) others() map[K]*group[K, T] {
	if t.rest == nil {
		return nil
	}
	return t.rest.groups
}

func (t *table[K, T]) len() int {
	if t.first != nil {
		return len(t.others()) + 1
	}
	return len(t.others())
}

// get returns nil if there is no such group.
func (t *table[K, T]) get(key K) *group[K, T] {
	if t.first != nil && t.first.key == key {
		return t.first
	}
	return t.others()[key]
}

// put adds a group whose key is not there.
func (t *table[K, T]) put(g *group[K, T]) {
	if t.first == nil {
		t.first = g
		return
	}
	if t.rest == nil {
		t.rest = &overflow[K, T]{groups: map[K]*group[K, T]{}}
	}
	t.rest.groups[g.key] = g
	t.rest.peak = max(t.rest.peak, len(t.rest.groups))
}

// remove takes out a group that is there.
func (t *table[K, T]) remove(g *group[K, T]) {
	if t.first == g {
		t.first = nil
		return
	}
	rest := t.rest
	delete(rest.groups, g.key)
	if rest.peak > shrinkAbove && len(rest.groups) < rest.peak/8 {
		smaller := make(map[K]*group[K, T], len(rest.groups))
		maps.Copy(smaller, rest.groups)
		rest.groups, rest.peak = smaller, len(smaller)
	}
}

func (t *table[K, T]) values() []*group[K, T] {
	values := make([]*group[K, T], 0, t.len())
	if t.first != nil {
		values = append(values, t.first)
	}
	for _, g := range t.others() {
		values = append(values, g)
	}
	return values
}
