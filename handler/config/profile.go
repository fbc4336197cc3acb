package config

import (
	"fmt"
	"go/build/constraint"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxProfiles = 100

// profiles works out which profiles are active, and which documents apply under them.
type profiles struct {
	active  []string   // each overrides those before it
	sources []document // the keys under spring.profiles; each overrides those after it
	scope   scope
	err     error
}

// newProfiles ignores the documents that have conditions, as those depend on its result.
func newProfiles(files []document, env environment) (*profiles, error) {
	files = slices.DeleteFunc(slices.Clone(files), func(d document) bool {
		return len(d.profileConditions())+len(d.platformConditions()) > 0
	})
	p := &profiles{scope: newScope(files, env)}
	var chosen []string
	for _, d := range slices.Backward(env.over(files)) {
		if d = d.under(parseKey("spring.profiles")); len(d) > 0 {
			p.sources = append(p.sources, d)
			chosen = append(chosen, p.namesIn(d.list(parseKey("include")))...)
		}
	}
	chosen = append(chosen, p.names("active")...)
	if len(chosen) == 0 {
		chosen = p.names("default")
	}
	if len(chosen) == 0 {
		chosen = []string{"default"}
	}
	p.activate(chosen)
	return p, p.err
}

// activate adds each profile, followed by the members of the group that has its name.
func (p *profiles) activate(names []string) {
	for _, name := range names {
		switch {
		case slices.Contains(p.active, name):
		case len(p.active) == maxProfiles:
			p.err = fmt.Errorf("spring.profiles: more than %d profiles are active", maxProfiles)
			return
		default:
			p.active = append(p.active, name)
			p.activate(p.names("group." + name))
		}
	}
}

// names returns the profiles that are listed at a key, by the source that overrides the others.
func (p *profiles) names(at string) []string {
	k := parseKey(at)
	for _, d := range p.sources {
		if list := d.list(k); len(list) > 0 {
			return p.namesIn(list)
		}
	}
	return nil
}

var profileName = regexp.MustCompile(`[^\s!&|(),]+`)

func (p *profiles) namesIn(list document) []string {
	var names []string
	for _, e := range list {
		value, err := p.scope.resolve(e.value)
		if err != nil {
			p.err = fmt.Errorf("%v: %w", e, err)
		}
		names = append(names, profileName.FindAllString(value, -1)...)
	}
	return names
}

// filter leaves out the documents whose conditions do not hold.
func (p *profiles) filter(documents []document, prefix key) ([]document, error) {
	var kept []document
	for _, d := range documents {
		applies, err := p.applies(d)
		platforms := d.platformConditions()
		switch {
		case err != nil:
			return nil, err
		case applies && len(platforms) == 0:
			kept = append(kept, d)
		case applies && len(d.under(prefix)) > 0:
			return nil, fmt.Errorf("%v: cloud platforms are not detected; use on-profile instead", platforms[0])
		}
	}
	return kept, nil
}

// applies reports whether one of the document's profile conditions holds, or it has none.
func (p *profiles) applies(d document) (bool, error) {
	conditions := d.profileConditions()
	if len(conditions) == 0 {
		return true, nil
	}
	scope, allEmpty := p.scope.with(d), true
	for _, e := range conditions {
		// As in Spring, a placeholder that is not set names a profile that is not active.
		expression, err := (&expansion{scope: scope, keepUnset: true}).resolve(e.value)
		holds := false
		if err == nil && expression != "" {
			allEmpty = false
			holds, err = evaluate(expression, p.active)
		}
		if err != nil {
			return false, fmt.Errorf("%v: %w", e, err)
		}
		if holds {
			return true, nil
		}
	}
	return allEmpty, nil
}

// A build constraint is one line, doubles its operators, and does not allow "!!".
var toBuildConstraint = strings.NewReplacer("&", "&&", "|", "||", ",", "||", "! !", " true &&", "!!", " true &&")

// evaluate reports whether a profile expression, such as "prod & !eu", holds. Once each
// name is replaced by true or false, it has the grammar of a Go build constraint.
func evaluate(expression string, active []string) (bool, error) {
	truths := profileName.ReplaceAllStringFunc(expression, func(name string) string {
		return strconv.FormatBool(slices.Contains(active, name))
	})
	parsed, err := constraint.Parse("//go:build " + toBuildConstraint.Replace(strings.Join(strings.Fields(truths), " ")))
	if err != nil {
		return false, fmt.Errorf("%.80q is not a profile expression", expression)
	}
	return parsed.Eval(func(truth string) bool { return truth == "true" }), nil
}

func (d document) profileConditions() document {
	conditions := append(d.list(parseKey("spring.config.activate.on-profile")),
		d.list(parseKey("spring.profiles"))...) // This is the key from before Spring Boot 2.4.
	return slices.DeleteFunc(conditions, func(e entry) bool { return strings.TrimSpace(e.value) == "" })
}

func (d document) platformConditions() document {
	return d.list(parseKey("spring.config.activate.on-cloud-platform"))
}
