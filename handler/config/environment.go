package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The environment overrides all files, and its JSON overrides its variables.
type environment struct {
	variables document
	json      document // from SPRING_APPLICATION_JSON
}

// Spring takes these keys from the environment alone. Here the caller gives the paths.
var namesSources = regexp.MustCompile(`^spring\.config\.(name|(additional\.?)?location)(\.\d+)?$`)

func readEnvironment() (env environment, err error) {
	// Of several variables with one id, Spring prefers the one in capitals, so that goes last.
	for _, variable := range slices.Backward(slices.Sorted(slices.Values(os.Environ()))) {
		name, value, _ := strings.Cut(variable, "=")
		e := entry{name: name, key: parseVariable(name), value: value}
		env.variables = append(env.variables, e)
		if e.key.id() == "spring.application.json" && strings.TrimSpace(value) != "" {
			if env.json, err = parseJSON(e.String(), value); err != nil {
				return env, err
			}
		}
	}
	for _, e := range slices.Concat(env.variables, env.json) {
		if e.value != "" && namesSources.MatchString(e.key.id()) {
			return env, fmt.Errorf("%v: this is not followed; give the paths to Load, or use spring.config.import", e)
		}
	}
	return env, nil
}

// parseJSON goes by way of a YAML tree, so that keys and limits are those of a YAML file.
func parseJSON(origin, text string) (document, error) {
	var object map[string]any
	var tree yaml.Node
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := cmp.Or(decoder.Decode(&object), tree.Encode(object)); err != nil {
		return nil, fmt.Errorf("%s: expected one JSON object: %w", origin, err)
	} else if strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		return nil, fmt.Errorf("%s: expected one JSON object: more text follows the first", origin)
	}
	f := flattener{path: origin, isJSON: true}
	err := f.flatten("", &tree, 0)
	return f.entries, err
}

// serviceLink matches the variables that Kubernetes gives a pod for each Service in its
// namespace. Those of a Service such as myconf-handler fall under the prefix by accident.
var serviceLink = regexp.MustCompile(`_(SERVICE_(HOST|PORT(_\w+)?)|PORT(_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?)?)$`)
