package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Placeholders can multiply, so a small file could otherwise take minutes to expand.
const (
	maxPlaceholders = 100             // in one value
	maxExpanded     = 4 * maxFileSize // bytes, over all the values of one scope
)

// A scope holds the entries that a placeholder can refer to.
type scope struct {
	indexes  []index // each overrides those after it
	expanded *int    // how many bytes have been expanded so far

	// These are for one value, and are set in the copy that resolve makes.
	keepUnset bool
	count     int
}

func newScope(files []document, env environment) scope {
	return scope{indexes: []index{newIndex(env.json), newIndex(env.variables), newIndex(slices.Concat(files...))}, expanded: new(int)}
}

// with returns a scope in which d overrides the files.
func (s scope) with(d document) scope {
	return scope{indexes: slices.Insert(slices.Clone(s.indexes), len(s.indexes)-1, newIndex(d)), expanded: s.expanded}
}

// An index finds the last entry of a document that has a given name.
type index struct{ byID, byName, byVariable map[string]*entry }

var toUnderscores = strings.NewReplacer(".", "_", "-", "_")

func newIndex(d document) index {
	x := index{map[string]*entry{}, map[string]*entry{}, map[string]*entry{}}
	for _, e := range d {
		x.byID[e.key.id()], x.byName[e.name] = &e, &e
		if e.isVariable() {
			x.byVariable[toUnderscores.Replace(e.name)] = &e
		}
	}
	return x
}

// lookUp returns the entry for a name, or nil. Unless anySpelling is set, a key must
// be written exactly as the name is, and a variable either so or in capitals.
func (s scope) lookUp(name string, anySpelling bool) (found *entry) {
	id, variable := parseKey(name).id(), toUnderscores.Replace(name)
	for _, x := range s.indexes {
		inCapitals := x.byVariable[strings.ToUpper(variable)]
		if anySpelling && id != "" {
			found = cmp.Or(found, x.byID[id], inCapitals)
		}
		found = cmp.Or(found, x.byName[name], x.byVariable[variable], inCapitals)
	}
	return found
}

// kebabCase matches the only names for which Spring tries other spellings, such as app.max-tries.
var kebabCase = regexp.MustCompile(`^[a-z\d][a-z\d-]*(\.[a-z\d][a-z\d-]*|\[[a-z\d]+\])*$`)

// What resolve does with a placeholder that has neither a value nor a default.
const refuseUnset, keepUnset = false, true

// resolve replaces each ${name} and ${name:default}, and trims the result.
func (s scope) resolve(text string, keepUnset bool) (string, error) {
	s.keepUnset = keepUnset
	text, err := s.expand(text, nil)
	return strings.TrimSpace(text), err
}

// expand is given the entries whose values it is already expanding, so that it can see a cycle.
func (s *scope) expand(text string, within []*entry) (string, error) {
	if *s.expanded += len(text); *s.expanded > maxExpanded {
		return "", errors.New("the placeholders expand to more than the limit of 4 MiB in all")
	}
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		inside, after, closed := cutOutsideBraces(rest, '}')
		if !closed {
			return out.String() + text, nil
		}
		if s.count++; s.count > maxPlaceholders {
			return "", fmt.Errorf("the value needs more than %d placeholders", maxPlaceholders)
		}
		value, err := s.replace(inside, within)
		if err != nil {
			return "", err
		}
		out.WriteString(before + value)
		text = after
	}
}

func (s *scope) replace(placeholder string, within []*entry) (string, error) {
	name, fallback, hasFallback := cutOutsideBraces(placeholder, ':')
	name, err := s.expand(name, within)
	if err != nil {
		return "", err
	}
	e := s.lookUp(name, kebabCase.MatchString(name))
	switch {
	case slices.Contains(within, e):
		return "", fmt.Errorf("${%.80s} refers to itself", name)
	case e != nil:
	case hasFallback:
		return s.expand(fallback, within)
	case s.keepUnset:
		return "${" + name + "}", nil
	default:
		// Spring would fail here, so another spelling of the name cannot contradict it.
		if e = s.lookUp(name, true); e == nil || slices.Contains(within, e) {
			return "", fmt.Errorf("${%.80s} is not set and has no default", name)
		}
	}
	return s.expand(e.value, append(within, e))
}

func cutOutsideBraces(text string, separator byte) (before, after string, found bool) {
	depth := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == separator && depth == 0:
			return text[:i], text[i+1:], true
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	return text, "", false
}
