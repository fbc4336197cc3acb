package operators

import "maps"

// shrinkAbove is the size of map from which giving memory back is worth a copy.
const shrinkAbove = 256

// table is a map that costs nothing while it has one entry, as a GroupBy inside a
// group often does, and that gives memory back, as Go's maps do not. The zero V
// stands for no entry.
type table[K, V comparable] struct {
	firstKey K
	first    V
	rest     map[K]V
	peak     int
}

func (t *table[K, V]) hasFirst() bool {
	var none V
	return t.first != none
}

func (t *table[K, V]) len() int {
	if t.hasFirst() {
		return len(t.rest) + 1
	}
	return len(t.rest)
}

func (t *table[K, V]) get(key K) V {
	if t.hasFirst() && t.firstKey == key {
		return t.first
	}
	return t.rest[key]
}

// put adds a key that is not there.
func (t *table[K, V]) put(key K, v V) {
	if !t.hasFirst() {
		t.firstKey, t.first = key, v
		return
	}
	if t.rest == nil {
		t.rest = map[K]V{}
	}
	t.rest[key] = v
	t.peak = max(t.peak, len(t.rest))
}

func (t *table[K, V]) remove(key K) {
	if t.hasFirst() && t.firstKey == key {
		*t = table[K, V]{rest: t.rest, peak: t.peak}
		return
	}
	delete(t.rest, key)
	if t.peak > shrinkAbove && len(t.rest) < t.peak/8 {
		smaller := make(map[K]V, len(t.rest))
		maps.Copy(smaller, t.rest)
		t.rest, t.peak = smaller, len(smaller)
	}
}

func (t *table[K, V]) values() []V {
	values := make([]V, 0, t.len())
	if t.hasFirst() {
		values = append(values, t.first)
	}
	for _, v := range t.rest {
		values = append(values, v)
	}
	return values
}
