package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// A location is a file or a folder that was given to Load, or that a document imports.
type location struct {
	fsys     fs.FS // comparable, as locations are
	path     string
	hint     string // the ending in ".env[.properties]", which gives the file's format
	isFolder bool
	optional bool
}

// disk differs from os.DirFS in taking any path that os.Open does.
type disk struct{}

func (disk) Open(name string) (fs.File, error) { return os.Open(name) } //nolint:gosec // Reading the caller's file is the point.

var (
	locationParts = regexp.MustCompile(`(?s)^(optional:)?(file:)?(.*?)(?:\[(\.\w+)\])?$`)
	scheme        = regexp.MustCompile(`^[a-zA-Z][\w-]+:`) // One letter would be a Windows drive.
)

// parseLocation looks for a relative path in a folder of fsys, unless it starts with "file:".
func parseLocation(text string, fsys fs.FS, folder string) location {
	parts := locationParts.FindStringSubmatch(filepath.ToSlash(text))
	name := parts[3]
	if parts[2] != "" || path.IsAbs(name) || filepath.IsAbs(name) || scheme.MatchString(name) {
		fsys, folder = disk{}, ""
	}
	return location{fsys, path.Join(folder, name), parts[4], strings.HasSuffix(name, "/"), parts[1] != ""}
}

// locateImport takes the class path to be the folders of the given paths. As in Spring,
// a folder named config may instead be one level below it.
func locateImport(text string, importer location, given []location) location {
	if optional, name, ok := strings.Cut(text, "classpath:"); ok {
		text = optional + strings.TrimLeft(name, "/")
		for _, file := range filesOf(given, "") {
			for _, folder := range []string{strings.TrimSuffix(path.Dir(file.path), "config"), path.Dir(file.path)} {
				if at := parseLocation(text, file.fsys, folder); at.exists() {
					return at
				}
			}
		}
	}
	return parseLocation(text, importer.fsys, path.Dir(importer.path))
}

// exists is true if it is not known, as reading will then report why.
func (l location) exists() bool {
	_, err := fs.Stat(l.fsys, l.path)
	return !errors.Is(err, fs.ErrNotExist)
}

// find returns nil if the location exists, or need not.
func (l location) find() error {
	switch {
	case l.exists():
	case scheme.MatchString(l.path) || strings.ContainsAny(l.path, "*;"):
		return fmt.Errorf("%.80q is not the path of one local file or folder", cmp.Or(scheme.FindString(l.path), l.path))
	case !l.optional:
		return fmt.Errorf("%s: %w", l.path, fs.ErrNotExist)
	}
	return nil
}

// isPassedOver reports whether Spring Boot, without extensions, skips an optional import.
// It would read a configtree folder that exists, so that one is left to be refused.
func (l location) isPassedOver() bool {
	tree, isTree := strings.CutPrefix(strings.TrimSuffix(l.path, "*"), "configtree:")
	isUnknown := scheme.MatchString(l.path) || !l.isFolder && parsers[l.format()] == nil
	return l.optional && isUnknown && (!isTree || !location{fsys: disk{}, path: tree}.exists())
}

// filesOf returns the files that may be at some locations, each overriding those
// before it. The suffix, such as "-prod", goes before the ending of their names.
func filesOf(group []location, suffix string) (files []location) {
	for _, l := range group {
		stem, endings := l.path, []string{""}
		if l.isFolder {
			stem, endings = path.Join(l.path, "application"), []string{".yaml", ".yml", ".properties"}
		} else if l.hint == "" {
			stem, endings = strings.TrimSuffix(l.path, path.Ext(l.path)), []string{path.Ext(l.path)}
		}
		for _, ending := range endings {
			files = append(files, location{fsys: l.fsys, path: stem + suffix + ending, hint: l.hint})
		}
	}
	return files
}
