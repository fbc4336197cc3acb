package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxErrors keeps the report on a wholly wrong file readable.
const maxErrors = 20

// A binder holds the entries under one prefix, and collects what is wrong with them.
type binder struct {
	prefix       string
	sources      []document // each overrides those before it; keys are relative to the prefix
	scope        scope
	placeholders map[string]bool // the canonical names that placeholders refer to
	errs         []error
}

var placeholderName = regexp.MustCompile(`\$\{([^${}:]+)`)

func newBinder(prefix string, files []document, env environment) *binder {
	b := &binder{prefix: prefix, scope: newScope(files, env), placeholders: map[string]bool{}}
	for _, d := range env.over(files) {
		for _, e := range d {
			for _, match := range placeholderName.FindAllStringSubmatch(e.value, -1) {
				b.placeholders[canonical(match[1])] = true
			}
		}
		b.sources = append(b.sources, slices.DeleteFunc(d.under(parseKey(prefix)), func(e entry) bool {
			if strings.ContainsRune(e.name, utf8.RuneError) {
				b.fail(e, errors.New("the key is not valid UTF-8"))
			}
			return len(e.key) == 0 && e.value == "" // This is a heading with nothing under it.
		}))
	}
	return b
}

func (b *binder) fail(e entry, err error) {
	if len(b.errs) < maxErrors {
		b.errs = append(b.errs, fmt.Errorf("%v: %w", e, err))
	}
}

// unknown reports a key, unless it is a variable that fills a placeholder or comes from Kubernetes.
func (b *binder) unknown(e entry, known string) {
	if !e.isVariable() || !b.placeholders[canonical(e.name)] && !serviceLink.MatchString(e.name) {
		b.fail(e, errors.New("unknown key; the known ones are "+known))
	}
}

// bind gives set the value of e, with its placeholders resolved.
func (b *binder) bind(e entry, set func(value string) error) {
	if len(b.errs) >= maxErrors {
		return
	}
	value, err := b.scope.resolve(e.value)
	if err == nil {
		err = set(unquote(value))
	}
	if err != nil {
		b.fail(e, err)
	}
}

// unquote drops the quotes that properties files and env files leave on a value.
// That loses nothing, as no valid value contains a quote.
func unquote(value string) string {
	if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		return value[1 : n-1]
	}
	return value
}

// A winner is the entry that decides a setting. As in Spring, the entries that it
// overrides are not read, so their placeholders need not be set.
type winner struct {
	entry
	source int
}

// offer makes e the winner of a setting. Sources must be offered in order.
func (b *binder) offer(winners map[string]winner, setting string, source int, e entry) {
	if rival, ok := winners[setting]; ok && rival.source == source && rival.value != e.value {
		b.fail(e, fmt.Errorf("%s sets the same thing; keep one of them", rival.name))
	}
	winners[setting] = winner{e, source}
}
