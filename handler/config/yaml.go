package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// These limits are needed because aliases let a small file stand for a huge or endless one.
const (
	maxDepth     = 100
	maxFlattened = 16 * maxFileSize
	nodeCost     = 32
)

func parseYAML(path, text string) (documents []document, _ error) {
	f := flattener{path: path}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var parsed yaml.Node
		if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w%s", path, err, suspect(text))
		}
		f.entries = nil
		if root := parsed.Content[0]; root.Kind != yaml.MappingNode && root.ShortTag() != "!!null" {
			return nil, f.errorAt(root, `expected lines of the form "key: value"`+suspect(text))
		} else if err := f.flatten("", root, 0); err != nil {
			return nil, err
		}
		documents = append(documents, f.entries)
	}
}

var (
	// The parser's messages do not name these characters, and two of them cannot be seen.
	misplaced = regexp.MustCompile(`(?m)^ *(\t)[ \t]*[^\s#]|^[^#\n]*?(\x{a0})|^ *(?:-|[^\s#]+:) +\[?(@)`)
	// The parser takes a no-break space for a letter, so "key: value" with one is a single word.
	joinedByNoBreakSpace = regexp.MustCompile(`^([\w.-]+:|-)\x{a0}`)
	characterNames       = map[string]string{"\t": "a tab", "\u00a0": "a no-break space (U+00A0)", "@": "a Maven @token@"}
)

// suspect names the first character in text that is a common cause of syntax errors.
func suspect(text string) string {
	m := misplaced.FindStringSubmatch(text)
	if m == nil {
		return ""
	}
	line := 1 + strings.Count(text[:misplaced.FindStringIndex(text)[0]], "\n")
	return fmt.Sprintf("; line %d has %s", line, characterNames[m[1]+m[2]+m[3]])
}

// A flattener turns nested YAML into entries with dotted keys.
type flattener struct {
	path    string
	isJSON  bool // Spring takes a null in JSON as absent.
	entries document
	size    int
}

// origin leaves out the line of a node that comes from JSON, which is 0.
func (f *flattener) origin(n *yaml.Node) string {
	return strings.TrimSuffix(f.path+":"+strconv.Itoa(n.Line), ":0")
}

func (f *flattener) errorAt(n *yaml.Node, problem string) error {
	return errors.New(f.origin(n) + ": " + problem)
}

func (f *flattener) flatten(name string, at *yaml.Node, depth int) error {
	n := cmp.Or(at.Alias, at)
	f.size += nodeCost + len(name) + len(n.Value)
	switch {
	case f.size > maxFlattened || depth > maxDepth:
		return f.errorAt(n, "with its aliases expanded, the file is too large or too deeply nested")
	case strings.HasPrefix(name, "spring.") && !strings.HasPrefix(n.ShortTag(), "!!"):
		return f.errorAt(n, fmt.Sprintf("%s: YAML takes %.80s for a tag; put the value in quotes", name, n.Tag))
	case n.Style == 0 && !f.isJSON && joinedByNoBreakSpace.MatchString(n.Value):
		return f.errorAt(n, "there is a no-break space (U+00A0) in place of a space")
	case n.Kind == yaml.MappingNode && len(n.Content) > 0:
		return f.flattenMapping(name, n, depth)
	case len(n.Content) == 0 && (!f.isJSON || n.ShortTag() != "!!null"):
		f.entries = append(f.entries, entry{origin: f.origin(at), name: name, key: parseKey(name), value: scalar(n)})
	}
	for i, item := range n.Content {
		if err := f.flatten(fmt.Sprintf("%s[%d]", name, i), item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) flattenMapping(name string, n *yaml.Node, depth int) error {
	var names []string
	values, merged, spelt := map[string]*yaml.Node{}, map[string]yaml.Node{}, map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		switch k := cmp.Or(pair[0].Alias, pair[0]); {
		case k.ShortTag() == "!!merge" && !f.isJSON:
			if err := (&yaml.Node{Kind: yaml.MappingNode, Content: pair}).Decode(&merged); err != nil {
				return f.errorAt(k, err.Error())
			}
		case k.Kind != yaml.ScalarNode:
			return f.errorAt(k, `a key in brackets needs quotes, as in "[OrderHandler]"`)
		case strings.HasPrefix(k.Value, "\u00a0"):
			return f.errorAt(k, "the line is indented with a no-break space (U+00A0)")
		case values[k.Value] != nil:
			return f.errorAt(k, join(name, k.Value)+": the key appears twice")
		default:
			names, values[k.Value], spelt[parseKey(k.Value).mapID()] = append(names, k.Value), pair[1], true
		}
	}
	// The mapping's own key overrides a merged one, and a merged value in any spelling.
	for _, k := range slices.Sorted(maps.Keys(merged)) {
		if value := merged[k]; values[k] == nil && (len(cmp.Or(value.Alias, &value).Content) > 0 || !spelt[parseKey(k).mapID()]) {
			names, values[k] = append(names, k), &value
		}
	}
	for _, k := range names {
		if err := f.flatten(join(name, k), values[k], depth+1); err != nil {
			return err
		}
	}
	return nil
}

func join(parent, child string) string {
	if parent == "" || strings.HasPrefix(child, "[") {
		return parent + child
	}
	return parent + "." + child
}

// scalar returns a value as a properties file would spell it.
func scalar(n *yaml.Node) string {
	var number int64
	switch tag := n.ShortTag(); {
	case tag == "!!null":
		return ""
	case tag == "!!int" && n.Decode(&number) == nil:
		return strconv.FormatInt(number, 10)
	}
	return n.Value
}
