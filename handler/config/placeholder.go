package config

import (
	"fmt"
	"slices"
	"strings"
)

// maxPlaceholders bounds the work for one value, as placeholders can multiply.
const maxPlaceholders = 100

// A scope holds the values that a placeholder can refer to.
type scope struct {
	env   map[string]string // by name
	files map[string]string // by the id of the key
}

func newScope(documents []document, env document) scope {
	s := scope{env: map[string]string{}, files: map[string]string{}}
	for _, e := range env {
		s.env[e.name] = e.value
	}
	for _, e := range slices.Concat(documents...) {
		s.files[e.key.id()] = e.value
	}
	return s
}

// variablesFor returns the environment variables that can stand for a name.
func variablesFor(name string) []string {
	upper := strings.ToUpper(strings.ReplaceAll(name, ".", "_"))
	return []string{name, strings.ReplaceAll(upper, "-", ""), strings.ReplaceAll(upper, "-", "_")}
}

func (s scope) lookUp(name string) (string, bool) {
	for _, variable := range variablesFor(name) {
		if value, ok := s.env[variable]; ok {
			return value, true
		}
	}
	value, ok := s.files[parseKey(name).id()]
	return value, ok
}

// resolve replaces each ${name} and ${name:default}, and trims the result.
func (s scope) resolve(text string) (string, error) {
	text, err := (&expansion{scope: s}).expand(text, nil)
	return strings.TrimSpace(text), err
}

type expansion struct {
	scope
	count int
}

// expand is given the names whose values it is in the middle of.
func (x *expansion) expand(text string, within []string) (string, error) {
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

func (x *expansion) replace(placeholder string, within []string) (string, error) {
	name, fallback, hasFallback := cutOutsideBraces(placeholder, ':')
	name, err := x.expand(name, within)
	if err != nil {
		return "", err
	}
	if slices.Contains(within, name) {
		return "", fmt.Errorf("${%s} refers to itself", name)
	}
	if value, ok := x.lookUp(name); ok {
		return x.expand(value, append(within, name))
	}
	if !hasFallback {
		return "", fmt.Errorf("${%s} is not set and has no default", name)
	}
	return x.expand(fallback, within)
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
