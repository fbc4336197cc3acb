package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/scheduler/inject"
)

// Load returns [handler.DefaultProperties], changed by the keys under prefix in
// the files and then in the environment.
//
// A path ends in .yml, .yaml or .properties. The file must exist, unless the path
// starts with "optional:".
//
// A key is the name of a field of [handler.Properties], such as debounce-time, or
// its name in the Kotlin EventHandlerProperties, such as debounce-time-millis.
func Load(prefix string, paths ...string) (*handler.Properties, error) {
	return Loader{}.Load(prefix, paths...)
}

// LoadRouter returns the router that the keys under prefix describe, with new
// pools. It reads the files and the environment as [Load] does.
//
//	pools.NAME.workers    the size of a pool
//	pools.NAME.queue-cap  optional: its scheduler.QueueCap
//	routes[N].type        a dependency, as for inject.OnName
//	routes[N].pool        the NAME of its pool
//	fallback              optional: the NAME of a pool; by default, one worker
//
// Pools are merged key by key. Routes are a list, so the last source that has any
// replaces them all. To have none is an error, as a mistyped prefix would
// otherwise put all blocking work on the fallback.
func LoadRouter(prefix string, paths ...string) (*inject.Router, error) {
	return Loader{}.LoadRouter(prefix, paths...)
}

// A Loader has files of its own, which it reads before those on disk. The zero
// value has none.
type Loader struct {
	fsys  fs.FS
	paths []string
}

// Defaults returns a Loader that first reads the given files of fsys, such as an
// embed.FS. Files on disk and the environment override them.
func Defaults(fsys fs.FS, path string, more ...string) Loader {
	check.NotNil("config.Defaults", "fsys", fsys != nil)
	return Loader{fsys, append([]string{path}, more...)}
}

// Load is the function [Load], on top of the Loader's files.
func (l Loader) Load(prefix string, paths ...string) (*handler.Properties, error) {
	return load(l, prefix, paths, bindProperties)
}

// LoadRouter is the function [LoadRouter], on top of the Loader's files.
func (l Loader) LoadRouter(prefix string, paths ...string) (*inject.Router, error) {
	return load(l, prefix, paths, bindRouter)
}

func load[T any](l Loader, prefix string, paths []string, bind func(*binder) *T) (*T, error) {
	b, err := l.read(prefix, paths)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	result := bind(b)
	if len(b.errs) > 0 {
		return nil, fmt.Errorf("config: %w", errors.Join(b.errs...))
	}
	return result, nil
}

func (l Loader) read(prefix string, paths []string) (*binder, error) {
	if canonical(prefix) == "" {
		return nil, fmt.Errorf("the prefix must be a key such as myconf.handler, got %q", prefix)
	}
	var documents []document
	for i, path := range slices.Concat(l.paths, paths) {
		open := openOnDisk
		if i < len(l.paths) {
			open = l.fsys.Open
		}
		path, optional := strings.CutPrefix(path, "optional:")
		read, err := readFile(open, path)
		if err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		documents = append(documents, read...)
	}
	env := readEnvironment()
	documents, err := activeDocuments(documents, env, parseKey(prefix))
	if err != nil {
		return nil, err
	}
	return newBinder(prefix, documents, env), nil
}

func openOnDisk(path string) (fs.File, error) {
	return os.Open(path) //nolint:gosec // Reading the caller's file is the point.
}
