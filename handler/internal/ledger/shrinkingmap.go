package ledger

import "maps"

// shrinkAbove is the size of map from which giving memory back is worth a copy.
const shrinkAbove = 256

// A shrinkingMap gives memory back as it empties, which Go's maps never do. The zero
// value is ready to use.
type shrinkingMap[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

func (m *shrinkingMap[K, V]) get(key K) V { return m.entries[key] }

func (m *shrinkingMap[K, V]) set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

func (m *shrinkingMap[K, V]) delete(key K) {
	delete(m.entries, key)
	if m.peak > shrinkAbove && len(m.entries) < m.peak/8 {
		smaller := make(map[K]V, len(m.entries)) // maps.Clone would keep the capacity.
		maps.Copy(smaller, m.entries)
		m.entries, m.peak = smaller, len(smaller)
	}
}
