package config

import (
	"cmp"
	"log/slog"
	"slices"
)

// A node is a document, with the documents that it imports. The paths that the caller
// gave are the imports of nodes that have no file.
type node struct {
	document
	file        location
	applies     bool
	isLate      bool         // It was read after the profiles were chosen.
	imports     [][]location // In a group, each profile's files override those of the profile before.
	imported    []*node
	forProfiles []*node // from the files that the active profiles add to its imports
}

// A reader goes over the documents twice: first over those that choose the profiles,
// and then over those that the profiles add. It reads each file once.
type reader struct {
	env      environment
	given    []location
	roots    []*node
	seen     map[location]bool
	profiles *profiles // nil until they are chosen
	err      error     // the first
}

// readFiles returns the documents that apply, each overriding those before it.
func readFiles(given []location, env environment, prefix string) ([]document, error) {
	r := &reader{env: env, given: given, seen: map[location]bool{}}
	var group []location
	for i, at := range given {
		r.fail(at.find())
		// Folders that are given one after another are a group, so that a profile's
		// file in any of them overrides the application.yml of all.
		group = append(group, at)
		if next := i + 1; next == len(given) || !at.isFolder || !given[next].isFolder || at.fsys != given[next].fsys {
			r.roots, group = append(r.roots, &node{imports: [][]location{group}}), nil
		}
	}
	here := location{fsys: disk{}}
	r.roots = append(r.roots, &node{document: env.variables, file: here}, &node{document: env.json, file: here})
	r.visit(r.roots)
	r.profiles = newProfiles(inOrder(r.roots), env, prefix)
	r.visit(r.roots)
	return inOrder(r.roots), cmp.Or(r.err, r.profiles.err)
}

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

// visit follows the imports of the nodes that apply. Like Spring it starts with the
// last, which decides the place of a file that is imported twice.
func (r *reader) visit(nodes []*node) {
	for _, n := range nodes {
		if r.profiles == nil {
			n.applies = n.file.path == "" || len(n.profileConditions())+len(n.list(onCloudPlatform)) == 0
		} else if !n.applies {
			n.applies = r.profiles.admit(n.document)
		}
	}
	for _, n := range slices.Backward(nodes) {
		if n.applies && r.err == nil {
			r.visit(n.imported)
			r.visit(r.follow(n))
		}
	}
}

// follow reads the files of n's imports that are now known, and returns their documents.
func (r *reader) follow(n *node) (added []*node) {
	if n.imports == nil {
		n.imports = r.importsOf(n)
	}
	forProfiles := &n.forProfiles
	if n.isLate { // Spring then keeps each profile's file right after the file that it varies.
		forProfiles = &n.imported
	}
	add := func(to *[]*node, nodes []*node) { *to, added = slices.Concat(nodes, *to), slices.Concat(nodes, added) }
	for _, group := range slices.Backward(n.imports) {
		// A file that the caller names is read alone.
		if r.profiles != nil && (n.document != nil || group[0].isFolder) {
			for _, profile := range slices.Backward(r.profiles.active) {
				add(forProfiles, r.read(group, "-"+profile))
			}
		}
		add(&n.imported, r.read(group, ""))
	}
	return added
}

// importsOf never returns nil, so that it is asked once for each node.
func (r *reader) importsOf(n *node) [][]location {
	groups := [][]location{}
	for _, e := range n.list("spring.config.import") {
		value, err := newScope(inOrder(r.roots), r.env).resolve(e.value, keepUnset)
		for _, name := range splitList(value) {
			if at := locateImport(name, n.file, r.given); at.isPassedOver() {
				slog.Warn("config: an optional import is not read, as it is not a local YAML or properties file", "at", e.String())
			} else {
				groups, err = append(groups, []location{at}), cmp.Or(err, at.find())
			}
		}
		r.fail(e.wrap(err))
	}
	return groups
}

// read returns the documents of those files that exist, and have not been read yet.
func (r *reader) read(group []location, suffix string) (nodes []*node) {
	for _, file := range filesOf(group, suffix) {
		if r.seen[file] || !file.exists() {
			continue
		}
		r.seen[file] = true
		documents, err := file.read()
		r.fail(err)
		for _, d := range documents {
			nodes = append(nodes, &node{document: d, file: file, isLate: r.profiles != nil})
		}
	}
	return nodes
}

// inOrder lists the documents of each node, with its profiles' files last.
func inOrder(nodes []*node) (documents []document) {
	for _, n := range nodes {
		documents = append(documents, slices.Concat(n.parts())...)
	}
	return documents
}

// parts separates the profiles' files of n from those of the files that it imports,
// as Spring moves each up one level: store-prod.yml overrides application-prod.yml.
func (n *node) parts() (plain, forProfiles, forImports []document) {
	if n.applies && n.file.path != "" {
		plain = []document{n.document}
	}
	for _, child := range n.imported {
		own, moved, staying := child.parts()
		plain, forImports = append(append(plain, own...), staying...), append(forImports, moved...)
	}
	return plain, inOrder(n.forProfiles), forImports
}
