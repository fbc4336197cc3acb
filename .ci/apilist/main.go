// Apilist prints the exported API of the module in the current folder. Each line is
// one name, field or method, so that a change to the API is easy to read in a diff.
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	list := exec.Command("go", "list", "-export", "-f", "{{.Name}} {{.ImportPath}} {{.Export}}", "./...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		name, path, exportData := fields[0], fields[1], fields[2]
		if name == "main" || strings.Contains(path+"/", "/internal/") {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(exportData) } //nolint:gosec // The go command named the file.
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		if err != nil {
			log.Fatal(err)
		}
		for _, feature := range features(pkg) {
			fmt.Printf("%s: %s\n", name, feature)
		}
	}
}

func features(pkg *types.Package) []string {
	qualify := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		return other.Name()
	}
	var lines []string
	for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.TypeName:
			lines = append(lines, typeFeatures(object, qualify)...)
		case *types.Const:
			lines = append(lines, types.ObjectString(object, qualify)+" = "+object.Val().ExactString())
		default:
			lines = append(lines, unnameResult.Replace(types.ObjectString(object, qualify)))
		}
	}
	return lines
}

// unnameResult removes the name that the compiler gives to the result of a function
// which returns from inside a range over an iterator.
var unnameResult = strings.NewReplacer("(#rv1 error)", "error")

// typeFeatures describes a type, its fields and its methods. An alias is described
// by the type that it stands for.
func typeFeatures(object *types.TypeName, qualify types.Qualifier) []string {
	t := object.Type()
	head := "type " + types.TypeString(t, qualify)
	var members []string
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		head += " interface"
	case *types.Struct:
		head += " struct"
		if types.Comparable(t) {
			head += ", comparable"
		}
		for field := range underlying.Fields() {
			if field.Exported() {
				members = append(members, fmt.Sprintf("field %s.%s %s", object.Name(), field.Name(), types.TypeString(field.Type(), qualify)))
			}
		}
	default:
		head += " " + types.TypeString(underlying, qualify)
	}

	ofValue := types.NewMethodSet(t)
	all := ofValue
	if !types.IsInterface(t) {
		all = types.NewMethodSet(types.NewPointer(t))
	}
	for selection := range all.Methods() {
		method, receiver := selection.Obj(), object.Name()
		if ofValue.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = "*" + receiver
		}
		if method.Exported() {
			signature := strings.TrimPrefix(types.TypeString(method.Type(), qualify), "func")
			members = append(members, fmt.Sprintf("method (%s) %s%s", receiver, method.Name(), signature))
		}
	}
	return append([]string{head}, members...)
}
