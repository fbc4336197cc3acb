package config

import (
	"cmp"
	"errors"
	"fmt"
	"go/build/constraint"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxProfiles = 100

const onCloudPlatform = "spring.config.activate.on-cloud-platform"

// profiles works out which profiles are active, and which documents apply under them.
type profiles struct {
	active  []string   // each overrides those before it
	files   []document // those that apply under any profile
	env     environment
	prefix  string
	sources []document // the keys under spring.profiles; each overrides those after it
	scope   scope
	err     error
}

func newProfiles(files []document, env environment, prefix string) *profiles {
	p := &profiles{files: files, env: env, prefix: prefix, scope: newScope(files, env)}
	var chosen []string
	for _, d := range slices.Backward(slices.Concat(files, []document{env.variables, env.json})) {
		if d = d.under("spring.profiles"); len(d) > 0 {
			p.sources = append(p.sources, d)
			chosen = append(chosen, p.namesIn(d.list("include"))...)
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
	if len(p.active) > maxProfiles {
		p.err = fmt.Errorf("spring.profiles: more than %d profiles are active", maxProfiles)
	}
	return p
}

func (p *profiles) fail(e entry, err error) { p.err = cmp.Or(p.err, e.wrap(err)) }

// activate adds each profile, followed by the members of the group that has its name.
func (p *profiles) activate(names []string) {
	for _, name := range names {
		if !slices.Contains(p.active, name) && len(p.active) <= maxProfiles {
			p.active = append(p.active, name)
			p.activate(p.names("group." + name))
		}
	}
}

// names returns the profiles that are listed at a key, by the source that overrides the others.
func (p *profiles) names(at string) []string {
	for _, d := range p.sources {
		if list := d.list(at); len(list) > 0 {
			return p.namesIn(list)
		}
	}
	return nil
}

// validName matches what Spring accepts as the name of a profile.
var validName = regexp.MustCompile(`^[\pL\p{Nd}]([\pL\p{Nd}_.+@-]*[\pL\p{Nd}])?$`)

func (p *profiles) namesIn(list document) (names []string) {
	validate := p.scope.lookUp("spring.profiles.validate", true)
	for _, e := range list {
		value, err := p.scope.resolve(e.value, refuseUnset)
		p.fail(e, err)
		for _, name := range splitList(value) {
			if !validName.MatchString(name) && (validate == nil || validate.value != "false") {
				p.fail(e, fmt.Errorf("%.80q cannot be a profile's name, which is letters and digits with only - _ . + @ between them", name))
			}
			names = append(names, name)
		}
	}
	return names
}

var listItem = regexp.MustCompile(`[^\s,]([^,]*[^\s,])?`)

// splitList returns what is between the commas, trimmed.
func splitList(list string) []string { return listItem.FindAllString(list, -1) }

// admit reports whether a document applies that had no part in choosing the profiles.
func (p *profiles) admit(d document) bool {
	if !p.holds(d) {
		return false
	}
	platforms := d.list(onCloudPlatform)
	choices := slices.DeleteFunc(d.under("spring.profiles"), func(e entry) bool { return len(e.key) == 0 })
	switch {
	case len(platforms) > 0 && len(d.under(p.prefix)) > 0:
		p.fail(platforms[0], errors.New("cloud platforms are not detected; use on-profile instead"))
	case len(platforms) > 0:
		return false
	case len(choices) > 0 && !slices.Equal(p.active, newProfiles(append(slices.Clip(p.files), d), p.env, p.prefix).active):
		p.fail(choices[0], errors.New("a profile's own file cannot choose the profiles, nor can a document with a condition"))
	}
	return true
}

// holds reports whether one of the document's profile conditions holds, or it has none.
func (p *profiles) holds(d document) bool {
	scope, allEmpty, holds := p.scope.with(d), true, false
	for _, e := range d.profileConditions() {
		// As in Spring, a placeholder that is not set names a profile that is not active.
		expression, err := scope.resolve(e.value, keepUnset)
		if err == nil && expression != "" && !holds {
			allEmpty = false
			holds, err = evaluate(expression, p.active)
		}
		p.fail(e, err)
	}
	return holds || allEmpty
}

var profileName = regexp.MustCompile(`[^\s!&|(),]+`)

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
	conditions := append(d.list("spring.config.activate.on-profile"),
		d.list("spring.profiles")...) // This is the key from before Spring Boot 2.4.
	return slices.DeleteFunc(conditions, func(e entry) bool { return strings.TrimSpace(e.value) == "" })
}
