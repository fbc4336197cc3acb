package config

import (
	"errors"
	"fmt"
	"io"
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

func parseYAML(path, text string) ([]document, error) {
	var documents []document
	f := flattener{path: path}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var parsed yaml.Node
		if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		root := parsed.Content[0]
		if root.ShortTag() == "!!null" {
			continue
		}
		if root.Kind != yaml.MappingNode {
			return nil, f.errorAt(root, `expected lines of the form "key: value"`)
		}
		f.entries = nil
		if err := f.flatten("", root, 0); err != nil {
			return nil, err
		}
		documents = append(documents, f.entries)
	}
}

// A flattener turns nested YAML into entries with dotted keys.
type flattener struct {
	path    string
	entries document
	size    int
}

func (f *flattener) origin(n *yaml.Node) string {
	if n.Line == 0 { // The node comes from JSON.
		return f.path
	}
	return f.path + ":" + strconv.Itoa(n.Line)
}

func (f *flattener) errorAt(n *yaml.Node, problem string) error {
	return errors.New(f.origin(n) + ": " + problem)
}

// enter follows an alias, and counts the node against the limits.
func (f *flattener) enter(name string, n *yaml.Node, depth int) (*yaml.Node, error) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if f.size += nodeCost + len(name) + len(n.Value); f.size > maxFlattened || depth > maxDepth {
		return nil, f.errorAt(n, "with its aliases expanded, the file is too large or too deeply nested")
	}
	return n, nil
}

func (f *flattener) flatten(name string, at *yaml.Node, depth int) error {
	n, err := f.enter(name, at, depth)
	switch {
	case err != nil:
		return err
	case len(n.Content) == 0:
		f.entries = append(f.entries, entry{origin: f.origin(at), name: name, key: parseKey(name), value: scalar(n)})
	case n.Kind == yaml.MappingNode:
		return f.flattenMapping(name, n, depth, map[string]bool{})
	}
	for i, item := range n.Content {
		if err := f.flatten(fmt.Sprintf("%s[%d]", name, i), item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// flattenMapping skips the keys in taken, and adds its own. That is how a mapping
// overrides the mappings that it merges with "<<".
func (f *flattener) flattenMapping(name string, n *yaml.Node, depth int, taken map[string]bool) error {
	own := map[string]bool{}
	var merged []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		k, err := f.enter("", n.Content[i], depth)
		if err != nil {
			return err
		}
		value := n.Content[i+1]
		if k.ShortTag() == "!!merge" {
			merged = append(merged, value)
			continue
		}
		if k.Kind != yaml.ScalarNode {
			return f.errorAt(k, `a key in brackets needs quotes, as in "[OrderHandler]"`)
		}
		child := name + "." + k.Value
		if name == "" || strings.HasPrefix(k.Value, "[") {
			child = name + k.Value
		}
		if own[k.Value] {
			return f.errorAt(k, child+": the key appears twice")
		}
		own[k.Value] = true
		if !taken[k.Value] {
			taken[k.Value] = true
			if err := f.flatten(child, value, depth+1); err != nil {
				return err
			}
		}
	}
	return f.merge(name, merged, depth+1, taken)
}

func (f *flattener) merge(name string, sources []*yaml.Node, depth int, taken map[string]bool) error {
	for _, source := range sources {
		n, err := f.enter(name, source, depth)
		switch {
		case err != nil:
		case n.Kind == yaml.MappingNode:
			err = f.flattenMapping(name, n, depth, taken)
		case n.Kind == yaml.SequenceNode:
			err = f.merge(name, n.Content, depth+1, taken)
		default:
			err = f.errorAt(source, `"<<" can only merge a mapping`)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
