// This test holds the module to its layering.

package weft_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers lists every package of the library and the command, from the bottom up. A package
// imports only from the layers below its own. So two packages of one layer, such as two
// back ends or two features of comm, know nothing of each other.
var layers = []string{
	// The contract of a Fabric, and what needs nothing of Weft's.
	`fabric internal/alarm internal/bufpool internal/cacheline internal/cgosupport internal/drive internal/fastpath
	 internal/fields internal/fifo internal/freelist internal/host internal/linked internal/report/ranklist internal/report/stacks
	 internal/report/trace/tracetest internal/settings internal/shortage`,
	`internal/engine/link internal/flush internal/locality internal/match internal/network internal/regcache internal/word
	 internal/report/trace internal/report/waits internal/shortage/shortagetest`,

	// Sockets, and joining a job.
	`internal/oob/keepalive internal/report/gather`,
	`internal/oob internal/report/watch internal/rules internal/bootstrap/pmi internal/bootstrap/internal/cthread`,
	`internal/oob/liveness internal/bootstrap/pmi2 internal/bootstrap/pmix internal/bootstrap/tcpstore`,
	`internal/bootstrap`,

	// The parts of back ends, and the back ends.
	`internal/engine internal/engine/loopback internal/engine/mesh internal/engine/shm internal/scaffold
	 fallback/internal/tcp mxm/internal/libmxm mxm/internal/ready ofi/internal/libfabric ucx/internal/ucp ugni/internal/gni`,
	`internal/engine/node`,
	backEnds,
	`internal/backend fabric/fabrictest`,

	// The inside of comm, and comm.
	`fabric/comm/internal/agreement fabric/comm/internal/placement`,
	`fabric/comm/internal/errs fabric/comm/internal/gate
	 fabric/comm/internal/permit fabric/comm/internal/progress fabric/comm/internal/rankmap fabric/comm/internal/vector`,
	`fabric/comm/internal/datatype`,
	`fabric/comm/internal/algorithm fabric/comm/internal/core`,
	`fabric/comm/internal/recovery`,
	`fabric/comm/internal/collective fabric/comm/internal/diag`,
	`fabric/comm/internal/am fabric/comm/internal/rma`,
	`fabric/comm`,

	// The command, and support for tests.
	`cmd/weft/internal/bench cmd/weft/internal/launch internal/proctest`,
	`cmd/weft internal/forgetest internal/hosttest`,
}

// Only internal/backend imports these.
const backEnds = `fallback mxm ofi ucx ugni`

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return slices.Contains(strings.Fields(layer), pkg) })
}

// moduleImports returns, for each package outside build and examples, those of this module
// that it imports under any build tag.
func moduleImports(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	require.NoError(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "build" || name == "examples" || entry.Name() == "testdata":
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		pkg := path.Dir(filepath.ToSlash(name))
		list := imports[pkg]
		for _, spec := range file.Imports {
			importPath, _ := strconv.Unquote(spec.Path.Value)
			if imported, ours := strings.CutPrefix(importPath, "github.com/weft-hpc/weft/"); ours {
				list = append(list, imported)
			}
		}
		imports[pkg] = list
		return nil
	}))
	return imports
}

func TestEveryPackageHasOneLayer(t *testing.T) {
	assert.ElementsMatch(t, strings.Fields(strings.Join(layers, " ")), slices.Collect(maps.Keys(moduleImports(t))))
}

func TestImportsPointDown(t *testing.T) {
	imports := moduleImports(t)
	require.NotEmpty(t, imports["fabric/comm"])
	for pkg, list := range imports {
		for _, imported := range list {
			assert.Less(t, layerOf(imported), layerOf(pkg), "%s imports %s, which is not below it", pkg, imported)
			if slices.Contains(strings.Fields(backEnds), imported) {
				assert.Equal(t, "internal/backend", pkg, "it names the back end %s", imported)
			}
		}
	}
}
