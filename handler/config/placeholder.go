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
}

func newScope(files []document, env environment) scope {
	// Of several variables with one id, Spring prefers the one in capitals, which sorts first.
	variables := slices.Clone(env.variables)
	slices.Reverse(variables)
	return scope{[]index{newIndex(env.json), newIndex(variables), newIndex(slices.Concat(files...))}, new(int)}
}

// with returns a scope in which d overrides the files.
func (s scope) with(d document) scope {
	return scope{slices.Insert(slices.Clone(s.indexes), len(s.indexes)-1, newIndex(d)), s.expanded}
}

// An index finds the last entry of a document that has a given name.
type index struct{ byID, byName, byVariable map[string]*entry }

var toUnderscores = strings.NewReplacer(".", "_", "-", "_")

func newIndex(d document) index {
	x := index{map[string]*entry{}, map[string]*entry{}, map[string]*entry{}}
	for _, e := range d {
		x.byID[e.key.id()] = &e
		if e.isVariable() {
			x.byVariable[toUnderscores.Replace(e.name)] = &e
		} else {
			x.byName[e.name] = &e
		}
	}
	return x
}

// lookUp returns the entry for a name, or nil. Unless anySpelling is set, a key must
// be written exactly as the name is, and a variable either so or in capitals.
func (s scope) lookUp(name string, anySpelling bool) *entry {
	id, variable := parseKey(name).id(), toUnderscores.Replace(name)
	capitals := strings.ToUpper(variable)
	for _, x := range s.indexes {
		found := cmp.Or(x.byName[name], x.byVariable[variable], x.byVariable[capitals])
		if anySpelling && id != "" {
			found = cmp.Or(x.byID[id], x.byVariable[capitals], found)
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// kebabCase matches the only names for which Spring tries other spellings, such as app.max-tries.
var kebabCase = regexp.MustCompile(`^[a-z\d][a-z\d-]*(\.[a-z\d][a-z\d-]*|\[[a-z\d]+\])*$`)

// resolve replaces each ${name} and ${name:default}, and trims the result.
func (s scope) resolve(text string) (string, error) { return (&expansion{scope: s}).resolve(text) }

// An expansion replaces the placeholders of one value.
type expansion struct {
	scope
	keepUnset bool // A placeholder with no value stays as it is written, and is not an error.
	count     int
}

func (x *expansion) resolve(text string) (_ string, err error) {
	if strings.Contains(text, "${") {
		text, err = x.expand(text, nil)
	}
	return strings.TrimSpace(text), err
}

// expand is given the entries whose values it is already expanding, so that it can see a cycle.
func (x *expansion) expand(text string, within []*entry) (string, error) {
	if *x.expanded += len(text); *x.expanded > maxExpanded {
		return "", errors.New("the placeholders expand to more than the limit of 4 MiB in all")
	}
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		inside, after, closed := cutOutsideBraces(rest, '}')
		if !closed {
			return out.String() + text, nil
		}
		if x.count++; x.count > maxPlaceholders {
			return "", fmt.Errorf("the value needs more than %d placeholders", maxPlaceholders)
		}
		value, err := x.replace(inside, within)
		if err != nil {
			return "", err
		}
		out.WriteString(before + value)
		text = after
	}
}

func (x *expansion) replace(placeholder string, within []*entry) (string, error) {
	name, fallback, hasFallback := cutOutsideBraces(placeholder, ':')
	name, err := x.expand(name, within)
	if err != nil {
		return "", err
	}
	e := x.lookUp(name, kebabCase.MatchString(name))
	switch {
	case slices.Contains(within, e):
		return "", fmt.Errorf("${%.80s} refers to itself", name)
	case e != nil:
	case hasFallback:
		return x.expand(fallback, within)
	case x.keepUnset:
		return "${" + name + "}", nil
	default:
		// Spring would fail here, so another spelling of the name cannot contradict it.
		if e = x.lookUp(name, true); e == nil || slices.Contains(within, e) {
			return "", fmt.Errorf("${%.80s} is not set and has no default", name)
		}
	}
	return x.expand(e.value, append(within, e))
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
