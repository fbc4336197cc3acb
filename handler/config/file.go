package config

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 1 << 20

var parsers = map[string]func(path, text string) ([]document, error){
	".yml": parseYAML, ".yaml": parseYAML, ".properties": parseProperties,
}

func (l location) format() string { return strings.ToLower(cmp.Or(l.hint, path.Ext(l.path))) }

func (l location) read() ([]document, error) {
	parse := parsers[l.format()]
	if parse == nil {
		return nil, fmt.Errorf("%q: the name must end in .yml, .yaml or .properties, or in / for a folder", l.path)
	}
	file, err := l.fsys.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	text, _, decodeErr := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	switch {
	case len(data) > maxFileSize:
		return nil, fmt.Errorf("%s: the file is larger than the limit of 1 MiB", l.path)
	case err != nil || decodeErr != nil:
		return nil, fmt.Errorf("%s: %w", l.path, cmp.Or(err, decodeErr))
	case strings.ContainsRune(text, 0):
		return nil, fmt.Errorf("%s: the file has NUL bytes; save it as UTF-8 text", l.path)
	}
	return parse(l.path, text)
}

var emptyKey = regexp.MustCompile(`(?m)^[ \t\f]*([=:])`)

func parseProperties(path, text string) (documents []document, _ error) {
	// Unlike Java's, the parser would end a continued line between its CR and its
	// LF, and refuse a line with no key, such as a rule of equals signs.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	text = emptyKey.ReplaceAllString(text, `\$1`)
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	line := 1
	for _, part := range strings.Split(commentBlock.ReplaceAllStringFunc(text, markSeparator), "\x00") {
		parsed, err := loader.LoadBytes([]byte(part + "\n"))
		if err != nil {
			return nil, fmt.Errorf("%s, counting from line %d: %w", path, line, err)
		}
		var d document
		for _, name := range parsed.Keys() {
			value, _ := parsed.Get(name)
			d = append(d, entry{origin: path, name: name, key: parseKey(name), value: value})
		}
		documents, line = append(documents, d), line+strings.Count(part, "\n")
	}
	return documents, nil
}

var commentBlock = regexp.MustCompile(`(?m)(^[ \t]*#.*\n?)+|(^[ \t]*!.*\n?)+`)

// markSeparator puts a NUL, which no file has, before a comment that is only #--- or !---.
func markSeparator(comment string) string {
	if strings.TrimRight(comment[1:], " \t\n") == "---" {
		return "\x00" + comment
	}
	return comment
}
