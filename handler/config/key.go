package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A key is a property's name, split into its parts.
type key []part

type part struct {
	text      string
	bracketed bool
	// fragment is set in the name of an environment variable, where an underscore
	// may stand for a dot or for a dash.
	fragment bool
}

func parseKey(name string) key {
	var k key
	for name != "" {
		var dotted, bracketed string
		dotted, name, _ = strings.Cut(name, "[")
		bracketed, name, _ = strings.Cut(name, "]")
		for text := range strings.SplitSeq(dotted, ".") {
			if text != "" {
				k = append(k, part{text: text})
			}
		}
		if bracketed != "" {
			k = append(k, part{text: bracketed, bracketed: true})
		}
	}
	return k
}

func parseVariable(name string) key {
	k := parseKey(strings.ReplaceAll(name, "_", "."))
	for i := range k {
		k[i].fragment = true
	}
	return k
}

// Spring ignores punctuation in a key, and all but dashes and underscores in the key of a map.
var (
	punctuation       = regexp.MustCompile(`[^\pL\p{Nd}]+`)
	droppedFromMapKey = regexp.MustCompile(`[^\pL\p{Nd}_-]+`)
)

// canonical returns what all spellings of a name have in common: its letters, in lower case, and its digits.
func canonical(name string) string { return strings.ToLower(punctuation.ReplaceAllString(name, "")) }

// cut returns what follows name, if k starts with any spelling of it.
func (k key) cut(name string) (key, bool) {
	missing := canonical(name)
	for i, p := range k {
		var ok bool
		missing, ok = strings.CutPrefix(missing, canonical(p.text))
		if ok && missing == "" {
			return k[i+1:], true
		}
		if !ok || !p.fragment {
			break
		}
	}
	return nil, false
}

func (k key) is(name string) bool {
	rest, ok := k.cut(name)
	return ok && len(rest) == 0 && name != ""
}

// index reads k as a position in a list.
func (k key) index() (int, bool) {
	if len(k) != 1 {
		return 0, false
	}
	i, err := strconv.Atoi(k[0].text)
	return i, err == nil && i >= 0
}

// id is the same for all spellings of a key in a file.
func (k key) id() string {
	parts := make([]string, len(k))
	for i, p := range k {
		parts[i] = canonical(p.text)
	}
	return strings.Join(parts, ".")
}

// mapKey reads k as the key of a map entry. A key from a file keeps its case. Outside
// brackets it loses all punctuation but dots, dashes and underscores, as in Spring.
func (k key) mapKey() string {
	parts := make([]string, len(k))
	for i, p := range k {
		switch {
		case p.fragment:
			return canonical(k.id())
		case p.bracketed:
			parts[i] = p.text
		default:
			parts[i] = droppedFromMapKey.ReplaceAllString(p.text, "")
		}
	}
	return strings.Join(parts, ".")
}

// mapID is the same for the map keys that Spring takes as one: any spelling will do,
// except in brackets.
func (k key) mapID() string {
	if slices.ContainsFunc(k, func(p part) bool { return p.bracketed || p.fragment }) {
		return k.mapKey()
	}
	return k.id()
}
