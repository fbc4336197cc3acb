package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 1 << 20

func readFile(open func(string) (fs.File, error), path string) ([]document, error) {
	parse := parseYAML
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yml", ".yaml":
	case ".properties":
		parse = parseProperties
	default:
		return nil, fmt.Errorf("%q: the name must end in .yml, .yaml or .properties, or in / for a folder", path)
	}
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parse(path, text)
}

func readText(file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", errors.New("the file is larger than the limit of 1 MiB")
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if strings.ContainsRune(text, 0) {
		return "", errors.New("the file has NUL bytes; save it as UTF-8 text")
	}
	return text, err
}

var emptyKey = regexp.MustCompile(`(?m)^[ \t\f]*([=:])`)

func parseProperties(path, text string) ([]document, error) {
	// Unlike Java's, the parser would end a continued line between its CR and its
	// LF, and refuse a line with no key, such as a rule of equals signs.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	lines := strings.Split(emptyKey.ReplaceAllString(text, `\$1`), "\n")
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	var documents []document
	start := 0
	for end := range len(lines) + 1 {
		if end < len(lines) && !separatesDocuments(lines, end) {
			continue
		}
		parsed, err := loader.LoadBytes([]byte(strings.Join(lines[start:end], "\n") + "\n"))
		if err != nil {
			return nil, fmt.Errorf("%s, counting from line %d: %w", path, start+1, err)
		}
		var d document
		for _, name := range parsed.Keys() {
			value, _ := parsed.Get(name)
			d = append(d, entry{origin: path, name: name, key: parseKey(name), value: value})
		}
		documents, start = append(documents, d), end+1
	}
	return documents, nil
}

// separatesDocuments reports whether line i is #--- or !---, other than as part
// of a longer comment.
func separatesDocuments(lines []string, i int) bool {
	line := strings.TrimRight(lines[i], " \t")
	if line != "#---" && line != "!---" {
		return false
	}
	isComment := func(i int) bool {
		return i >= 0 && i < len(lines) && strings.HasPrefix(strings.TrimSpace(lines[i]), line[:1])
	}
	return !isComment(i-1) && !isComment(i+1)
}
