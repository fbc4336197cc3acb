package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/internal/check"
	"github.com/sluice/sluice/scheduler/inject"
)

// Load returns [handler.DefaultProperties], changed by the keys that start with
// prefix. It reads the paths in order and then the environment, and each source
// overrides those before it.
//
// A path that ends in a slash, such as "config/", is a folder. Load reads its
// application.yml, and then application-PROFILE.yml for each active profile. Any of
// these files may be absent, and may end in .yaml or .properties instead. Every other
// path is one file, with one of those three endings or a hint, as in ".env[.properties]".
// The folder or file must exist, unless the path starts with "optional:". Of folders
// that are given one after another, all the profiles' files are read last. A file that
// a document names in spring.config.import is read right after that document.
//
// After the prefix, a key is the name of a field of [handler.Properties], such as
// debounce-time, or its name in the Kotlin EventHandlerProperties, such as
// debounce-time-millis.
func Load(prefix string, paths ...string) (*handler.Properties, error) {
	return Loader{}.Load(prefix, paths...)
}

// LoadRouter builds new worker pools, and a router that chooses among them, from the
// keys that start with prefix. It reads the paths and the environment as [Load] does.
//
//	pools.NAME.workers    the number of workers in a pool
//	pools.NAME.queue-cap  optional: the pool's scheduler.QueueCap
//	routes[N].type        the type of a dependency, as for inject.OnName
//	routes[N].pool        the NAME of the pool for components with that dependency
//	fallback              optional: the NAME of the pool for all other components
//
// Without a fallback key, the fallback is a pool of one worker. A later source can
// change one key of a pool and leave the rest. The routes are a list, so the last
// source that has any routes replaces them all. Having no routes is an error, because
// a mistyped prefix would otherwise put all blocking work on the fallback.
func LoadRouter(prefix string, paths ...string) (*inject.Router, error) {
	return Loader{}.LoadRouter(prefix, paths...)
}

// A Loader reads default files, such as those embedded in the program, before the
// files on disk. Make one with [Defaults]. The zero value has no default files.
type Loader struct {
	defaults []location
}

// Defaults returns a Loader that first reads the given files or folders of fsys, such
// as an embed.FS. The paths are written as for [Load], and "./" is the root of fsys.
// Files on disk and the environment override them.
func Defaults(fsys fs.FS, path string, more ...string) Loader {
	check.NotNil("config.Defaults", "fsys", fsys != nil)
	var l Loader
	byPointer := &struct{ fs.FS }{fsys} // A fstest.MapFS cannot be compared.
	for _, path := range append([]string{path}, more...) {
		l.defaults = append(l.defaults, parseLocation(path, byPointer, ""))
	}
	return l
}

// Load is like the function [Load], but reads the Loader's default files first.
func (l Loader) Load(prefix string, paths ...string) (*handler.Properties, error) {
	return load(l, prefix, paths, bindProperties)
}

// LoadRouter is like the function [LoadRouter], but reads the Loader's default files first.
func (l Loader) LoadRouter(prefix string, paths ...string) (*inject.Router, error) {
	return load(l, prefix, paths, bindRouter)
}

func load[T any](l Loader, prefix string, paths []string, bind func(*binder) *T) (*T, error) {
	if canonical(prefix) == "" {
		return nil, fmt.Errorf("config: the prefix must be a key such as myconf.handler, got %q", prefix)
	}
	locations := slices.Clone(l.defaults)
	for _, path := range paths {
		locations = append(locations, parseLocation(path, disk{}, ""))
	}
	env, envErr := readEnvironment()
	documents, err := readFiles(locations, env, prefix)
	if err := cmp.Or(envErr, err); err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	b := newBinder(prefix, documents, env)
	result := bind(b)
	if len(b.errs) > 0 {
		return nil, fmt.Errorf("config: %w", errors.Join(b.errs...))
	}
	return result, nil
}
