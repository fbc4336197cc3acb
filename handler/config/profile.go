package config

import (
	"fmt"
	"go/build/constraint"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// activeDocuments leaves out the documents whose conditions do not hold.
func activeDocuments(documents []document, env document, prefix key) ([]document, error) {
	unconditional := slices.DeleteFunc(slices.Clone(documents), func(d document) bool {
		return len(d.profileConditions())+len(d.platformConditions()) > 0
	})
	p := profiles{sources: append(unconditional, env), scope: newScope(unconditional, env)}
	active, err := p.active()
	if err != nil {
		return nil, err
	}
	var kept []document
	for _, d := range documents {
		holds, err := anyHolds(d.profileConditions(), active)
		platforms := d.platformConditions()
		switch {
		case err != nil:
			return nil, err
		case holds && len(platforms) == 0:
			kept = append(kept, d)
		case holds && len(d.under(prefix)) > 0:
			return nil, fmt.Errorf("%v: cloud platforms are not detected; use on-profile instead", platforms[0])
		}
	}
	return kept, nil
}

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

// index reads the first part of k as a position in a list.
func (k key) index() (int, bool) {
	if len(k) == 0 {
		return 0, false
	}
	i, err := strconv.Atoi(k[0].text)
	return i, err == nil && i >= 0
}

func (d document) profileConditions() document {
	conditions := append(d.list(parseKey("spring.config.activate.on-profile")),
		d.list(parseKey("spring.profiles"))...) // as it was before Spring Boot 2.4
	return slices.DeleteFunc(conditions, func(e entry) bool { return strings.TrimSpace(e.value) == "" })
}

func (d document) platformConditions() document {
	return d.list(parseKey("spring.config.activate.on-cloud-platform"))
}

var profileName = regexp.MustCompile(`[^\s!&|(),]+`)

// anyHolds reports whether one of the conditions holds, or there are none. A
// profile expression, such as "prod & !eu", has the grammar of a build constraint.
func anyHolds(conditions document, active map[string]bool) (bool, error) {
	for _, e := range conditions {
		truths := profileName.ReplaceAllStringFunc(e.value, func(name string) string {
			return strconv.FormatBool(active[name])
		})
		expr, err := constraint.Parse("//go:build " + strings.NewReplacer("&", "&&", "|", "||", ",", "||").Replace(truths))
		if err != nil {
			return false, fmt.Errorf("%v: %.80q is not a profile expression", e, e.value)
		}
		if expr.Eval(func(truth string) bool { return truth == "true" }) {
			return true, nil
		}
	}
	return len(conditions) == 0, nil
}

// profiles reads the keys under spring.profiles.
type profiles struct {
	sources []document
	scope   scope
	err     error
}

func (p *profiles) active() (map[string]bool, error) {
	pending := p.names("active")
	for _, d := range p.sources {
		pending = append(pending, p.namesIn(d, "include")...)
	}
	if len(pending) == 0 {
		pending = p.names("default")
	}
	if len(pending) == 0 {
		pending = []string{"default"}
	}
	active := map[string]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		if len(active) > maxProfiles {
			return nil, fmt.Errorf("spring.profiles: more than %d profiles are active", maxProfiles)
		}
		if name := pending[0]; !active[name] {
			active[name] = true
			pending = append(pending, p.names("group."+name)...)
		}
	}
	return active, p.err
}

const maxProfiles = 100

// names returns the profiles that the last source to have the key lists there.
func (p *profiles) names(name string) []string {
	at := parseKey("spring.profiles." + name)
	for _, d := range slices.Backward(p.sources) {
		if len(d.list(at)) > 0 {
			return p.namesIn(d, name)
		}
	}
	return nil
}

func (p *profiles) namesIn(d document, name string) []string {
	var names []string
	for _, e := range d.list(parseKey("spring.profiles." + name)) {
		value, err := p.scope.resolve(e.value)
		if err != nil {
			p.err = fmt.Errorf("%v: %w", e, err)
		}
		names = append(names, profileName.FindAllString(value, -1)...)
	}
	return names
}
