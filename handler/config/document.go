package config

import (
	"fmt"
	"slices"
)

// An entry is one key and its value, with placeholders still in it.
type entry struct {
	origin string // the file, and the line if known; empty for an environment variable
	name   string // the key as written
	key    key
	value  string
	source int // set by the binder; a higher one overrides a lower
}

func (e entry) isVariable() bool { return e.origin == "" }

// wrap says where err was found, unless it is nil.
func (e entry) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v: %w", e, err)
}

func (e entry) String() string {
	if e.isVariable() {
		return "environment variable " + e.name
	}
	return e.origin + ": " + e.name
}

// A document is a file, one part of a file that has several, or the environment.
type document []entry

// under returns the entries below prefix, with the prefix cut from their keys.
func (d document) under(prefix string) (found document) {
	parts := parseKey(prefix)
	for _, e := range d {
		ok := true
		for i := 0; ok && i < len(parts); i++ {
			e.key, ok = e.key.cut(parts[i].text)
		}
		if ok {
			found = append(found, e)
		}
	}
	return found
}

// list returns the entry at the given key, or the items of the list there.
func (d document) list(at string) document {
	return slices.DeleteFunc(d.under(at), func(e entry) bool {
		_, isItem := e.key.index()
		return len(e.key) > 0 && !isItem
	})
}
