package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The environment overrides all files, and its JSON overrides its variables.
type environment struct {
	variables document // sorted by name
	json      document // from SPRING_APPLICATION_JSON
}

func readEnvironment() (env environment, err error) {
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(variable, "=")
		e := entry{name: name, key: parseVariable(name), value: value}
		env.variables = append(env.variables, e)
		if e.key.id() == "spring.application.json" && strings.TrimSpace(value) != "" {
			if env.json, err = parseJSON(e.String(), value); err != nil {
				return env, err
			}
		}
	}
	return env, nil
}

// over returns the files followed by the environment, so that each overrides those before it.
func (env environment) over(files []document) []document {
	return slices.Concat(files, []document{env.variables, env.json})
}

// parseJSON goes by way of a YAML tree, so that keys and limits are those of a YAML file.
func parseJSON(origin, text string) (document, error) {
	var object map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&object)
	if err == nil && strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		err = errors.New("more text follows the first")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: expected one JSON object: %w", origin, err)
	}
	f := flattener{path: origin}
	err = f.flatten("", nodeOf(object), 0)
	return f.entries, err
}

// nodeOf converts decoded JSON. It leaves out nulls, which Spring takes as absent.
func nodeOf(value any) *yaml.Node {
	var content []*yaml.Node
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if value[name] != nil {
				content = append(content, nodeOf(name), nodeOf(value[name]))
			}
		}
		return &yaml.Node{Kind: yaml.MappingNode, Content: content}
	case []any:
		for _, item := range value {
			if item != nil {
				content = append(content, nodeOf(item))
			}
		}
		return &yaml.Node{Kind: yaml.SequenceNode, Content: content}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: fmt.Sprint(value)}
}

// serviceLink matches the variables that Kubernetes gives a pod for each Service in its
// namespace. Those of a Service such as myconf-handler fall under the prefix by accident.
var serviceLink = regexp.MustCompile(`_(SERVICE_(HOST|PORT(_\w+)?)|PORT(_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?)?)$`)
