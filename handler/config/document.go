package config

import "slices"

// An entry is one key and its value, with placeholders still in it.
type entry struct {
	origin string // the file, and the line if known; empty for an environment variable
	name   string // the key as written
	key    key
	value  string
}

func (e entry) isVariable() bool { return e.origin == "" }

func (e entry) String() string {
	if e.isVariable() {
		return "environment variable " + e.name
	}
	return e.origin + ": " + e.name
}

// A document is a file, one part of a file that has several, or the environment.
type document []entry

// under returns the entries below prefix, with the prefix cut from their keys.
func (d document) under(prefix key) document {
	var found document
	for _, e := range d {
		if rest, ok := e.key.under(prefix); ok {
			e.key = rest
			found = append(found, e)
		}
	}
	return found
}

// list returns the entry at the given key, or the items of the list there.
func (d document) list(at key) document {
	return slices.DeleteFunc(d.under(at), func(e entry) bool {
		_, isItem := e.key.index()
		return len(e.key) > 1 || len(e.key) == 1 && !isItem
	})
}
