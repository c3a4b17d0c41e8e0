// This test holds the module to its layering.

package weft_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers lists directories from the bottom up. One that is not listed is a leaf
// just above "fabric". A package imports nothing from a higher layer.
var layers = [][]string{
	{"fabric"},
	{"internal/engine/link"},
	{"internal/engine", "fabric/comm/internal/progress", "fabric/comm/internal/algorithm", "internal/bootstrap"},
	{"fabric/fabrictest"},
	{"fallback", "ucx", "ugni", "mxm"},
	{"internal/backend"},
	{"fabric/comm"},
	{"internal/proctest", "internal/forgetest"},
	{"cmd", "examples", "build"},
}

const leaves, backEnds = 1, 4 // their indexes in layers

func layerOf(dir string) int {
	for ; dir != "."; dir = filepath.ToSlash(filepath.Dir(dir)) {
		if i := slices.IndexFunc(layers, func(l []string) bool { return slices.Contains(l, dir) }); i >= 0 {
			return i
		}
	}
	return leaves
}

func TestImportsPointOneWay(t *testing.T) {
	checked := 0
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		dir := filepath.ToSlash(filepath.Dir(path))
		for _, spec := range file.Imports {
			name, _ := strconv.Unquote(spec.Path.Value)
			imported, ours := strings.CutPrefix(name, "github.com/weft-hpc/weft/")
			if !ours {
				continue
			}
			checked++
			from, to := layerOf(dir), layerOf(imported)
			assert.LessOrEqual(t, to, from, "%s imports %s, which is above it", path, imported)
			assert.False(t, to == backEnds && from > backEnds+1, "%s names the back end %s", path, imported)
		}
		return nil
	}))
	require.Positive(t, checked)
}
