package config

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var innermostPlaceholder = regexp.MustCompile(`\$\{([^${}:]*)(:[^${}]*)?\}`)

// FuzzPlaceholders expands a text in which ${a} and ${b} can refer to two more.
func FuzzPlaceholders(f *testing.F) {
	f.Add("${a} ${c:${b}}", "1", "2")
	f.Add("${${a}:{x}}", "b", "${A:3}")
	f.Add("${a}", "${b}${b}", "${a:}")
	f.Add("${A}${", "${B}", "}")
	f.Fuzz(func(t *testing.T, text, a, b string) {
		values := map[string]string{"a": a, "b": b}
		var file document
		for name, value := range values {
			file = append(file, entry{origin: "file", name: name, key: parseKey(name), value: value})
		}
		got, err := newScope([]document{file}, environment{}).resolve(text, refuseUnset)
		if err != nil {
			assert.Less(t, len(err.Error()), 500)
			return
		}
		assert.LessOrEqual(t, len(got), max(len(text), maxExpanded))

		// Where every $, { and } belongs to a placeholder with a simple name, rewriting
		// from the inside out must give the same result.
		for before := ""; text != before; {
			before = text
			text = innermostPlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
				name, fallback, hasFallback := strings.Cut(placeholder[2:len(placeholder)-1], ":")
				value, isSet := values[name]
				if !isSet {
					value = fallback
				}
				if !isSet && (!hasFallback || canonical(name) != "c") || strings.ContainsAny(value, "${}:") {
					return placeholder
				}
				return value
			})
		}
		if !strings.ContainsAny(text, "${}") {
			assert.Equal(t, strings.TrimSpace(text), got)
		}
	})
}

// FuzzProfileExpressions compares evaluate with a method that shares no code with it.
func FuzzProfileExpressions(f *testing.F) {
	for _, seed := range []string{"a", "!a & (b | eu-west)", "c, !(a & b)", "a &", "true & !false", "a b", "()", "a &\n b", "! !!a"} {
		f.Add(seed)
	}
	active := []string{"a", "eu-west", "false"}
	f.Fuzz(func(t *testing.T, expression string) {
		if len(expression) > 300 {
			t.Skip("a build constraint is limited to 1,000 terms")
		}
		got, err := evaluate(expression, active)
		want, valid := reduce(expression, active)
		require.Equal(t, valid, err == nil, "error: %v", err)
		assert.Equal(t, want, got)
	})
}

var (
	nameOrSpace  = regexp.MustCompile(`[^\s!&|(),]+|\s`)
	alternatives = regexp.MustCompile(`(^|\()[TF](\|[TF])+($|\))`)
)

// reduce writes each name as T or F, and applies truth tables until nothing changes.
func reduce(expression string, active []string) (holds, valid bool) {
	text := nameOrSpace.ReplaceAllStringFunc(expression, func(token string) string {
		switch {
		case strings.Trim(token, " \t\n\f\r") == "":
			return ""
		case slices.Contains(active, token):
			return "T"
		}
		return "F"
	})
	byPrecedence := []*strings.Replacer{
		strings.NewReplacer(",", "|", "(T)", "T", "(F)", "F", "!T", "F", "!F", "T"),
		strings.NewReplacer("T&T", "T", "T&F", "F", "F&T", "F", "F&F", "F"),
	}
	for before := ""; text != before; {
		before = text
		for _, table := range byPrecedence {
			if text == before {
				text = table.Replace(text)
			}
		}
		text = alternatives.ReplaceAllStringFunc(text, func(terms string) string {
			result := "F"
			if strings.Contains(terms, "T") {
				result = "T"
			}
			return strings.Replace(terms, strings.Trim(terms, "()"), result, 1)
		})
	}
	return text == "T", text == "T" || text == "F"
}
