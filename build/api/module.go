package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
)

// A module is what the go command has compiled.
type module struct {
	path     string
	public   []*types.Package // those that others can import
	importer types.Importer   // of these and all that they import
}

func isInternal(pkg string) bool { return strings.Contains(pkg+"/", "/internal/") }

// loadModule compiles the module in dir. It uses the standard library's importer,
// which always reads what its own compiler writes.
func loadModule(dir string) (*module, error) {
	list := func(args ...string) (string, error) {
		cmd := exec.Command("go", append([]string{"list"}, args...)...)
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		out, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("go list in %s: %w", dir, err)
		}
		return strings.TrimSpace(string(out)), nil
	}
	root, err := list("-m")
	if err != nil {
		return nil, err
	}
	all, err := list("-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")
	if err != nil {
		return nil, err
	}
	public := slices.DeleteFunc(strings.Fields(all), func(name string) bool {
		return isInternal(name) || strings.HasPrefix(name, path.Join(root, "build")+"/")
	})
	exports, err := list(append([]string{"-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for line := range strings.SplitSeq(exports, "\n") {
		name, file, _ := strings.Cut(line, " ")
		files[name] = file
	}

	m := &module{path: root}
	m.importer = importer.ForCompiler(token.NewFileSet(), "gc", func(name string) (io.ReadCloser, error) {
		if files[name] == "" {
			return nil, fmt.Errorf("%s no longer imports it", root)
		}
		return os.Open(files[name])
	})
	for _, name := range public {
		pkg, err := m.importer.Import(name)
		if err != nil {
			return nil, err
		}
		m.public = append(m.public, pkg)
	}
	return m, nil
}
