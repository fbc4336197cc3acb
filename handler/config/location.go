package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A location is one of the paths that the caller gave: a file, or a folder if it ends in a slash.
type location struct {
	open     func(string) (fs.File, error)
	path     string
	optional bool
}

func newLocation(open func(string) (fs.File, error), path string) location {
	path, optional := strings.CutPrefix(path, "optional:")
	return location{open, path, optional}
}

func openOnDisk(path string) (fs.File, error) {
	return os.Open(path) //nolint:gosec // Reading the caller's file is the point.
}

func (l location) isFolder() bool { return strings.HasSuffix(filepath.ToSlash(l.path), "/") }

// read returns the documents that are read whichever profiles are active.
func (l location) read() (documents []document, err error) {
	if l.isFolder() {
		var folder fs.File
		if folder, err = l.open(path.Clean(l.path)); err == nil {
			defer folder.Close()
			return l.readInFolder("application")
		}
	} else {
		documents, err = readFile(l.open, l.path)
	}
	if l.optional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return documents, err
}

// readProfile returns the documents of a folder's application-PROFILE files.
func (l location) readProfile(profile string) ([]document, error) {
	if !l.isFolder() {
		return nil, nil
	}
	if strings.ContainsAny(profile, `/\`) {
		return nil, fmt.Errorf("the profile %.80q cannot be part of a file's name in %s", profile, l.path)
	}
	documents, err := l.readInFolder("application-" + profile)
	for _, d := range documents {
		for _, name := range []string{"active", "include", "default"} {
			if found := d.list(parseKey("spring.profiles." + name)); len(found) > 0 {
				return nil, fmt.Errorf("%v: a profile's own file cannot choose the profiles", found[0])
			}
		}
	}
	return documents, err
}

// readInFolder reads whichever formats of a file there are, in Spring's order.
func (l location) readInFolder(name string) ([]document, error) {
	var documents []document
	for _, extension := range []string{".yaml", ".yml", ".properties"} {
		read, err := readFile(l.open, path.Join(l.path, name+extension))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		documents = append(documents, read...)
	}
	return documents, nil
}
