package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// maxErrors keeps the report on a wholly wrong file readable.
const maxErrors = 20

// A binder holds the entries under one prefix, and collects what is wrong with them.
type binder struct {
	prefix       string
	entries      document // by source; keys are relative to the prefix
	scope        scope
	placeholders map[string]bool // the canonical names that placeholders refer to
	errs         []error
}

var placeholderName = regexp.MustCompile(`\$\{([^${}:]+)`)

func newBinder(prefix string, files []document, env environment) *binder {
	b := &binder{prefix: prefix, scope: newScope(files, env), placeholders: map[string]bool{}}
	for source, d := range append(files, env.variables, env.json) {
		for _, e := range d {
			for _, match := range placeholderName.FindAllStringSubmatch(e.value, -1) {
				b.placeholders[canonical(match[1])] = true
			}
		}
		for _, e := range d.under(prefix) {
			if e.source = source; strings.ContainsRune(e.name, utf8.RuneError) {
				b.fail(e, errors.New("the key is not valid UTF-8"))
			} else if len(e.key) > 0 || e.value != "" { // Otherwise it is a heading with nothing under it.
				b.entries = append(b.entries, e)
			}
		}
	}
	return b
}

func (b *binder) fail(e entry, err error) {
	if err != nil && len(b.errs) < maxErrors {
		b.errs = append(b.errs, e.wrap(err))
	}
}

// unknown reports a key, unless it is a variable that fills a placeholder or comes from Kubernetes.
func (b *binder) unknown(e entry, known string) {
	if !e.isVariable() || !b.placeholders[canonical(e.name)] && !serviceLink.MatchString(e.name) {
		b.fail(e, errors.New("unknown key; the known ones are "+known))
	}
}

// bind gives set the value of e, with its placeholders resolved. It drops the quotes
// that properties files and env files leave on a value, as no valid value has any.
func (b *binder) bind(e entry, set func(value string) error) {
	value, err := b.scope.resolve(e.value, refuseUnset)
	if err == nil {
		err = set(strings.Trim(value, `"'`))
	}
	b.fail(e, err)
}

// winners holds the entry that decides each setting. As in Spring, the entries that
// it overrides are not read, so their placeholders need not be set.
type winners map[string]entry

// offer makes e the winner of a setting. Entries must be offered in order.
func (b *binder) offer(to winners, setting string, e entry) {
	if rival, ok := to[setting]; ok && rival.source == e.source && rival.value != e.value {
		b.fail(e, fmt.Errorf("%s sets the same thing; keep one of them", rival.name))
	}
	to[setting] = e
}
