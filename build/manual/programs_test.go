package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	// So that go test's cache notices a change in what the programs use.
	_ "github.com/weft-hpc/weft/fabric/comm"
	_ "github.com/weft-hpc/weft/fabric/fabrictest"
)

// In these pages each Go block is a whole file: the main.go of a new program, or a
// test of the last one. A console block has commands to run beside them, each
// after "$ " and before its output.
var pagesWithPrograms = []string{"README.md", "docs/tutorial.md", "docs/fabrics.md", "docs/tools.md"}

func TestProgramsPrintWhatIsShown(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds every program")
	}
	t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -ldflags=-s -vet=off") // most of the time goes on these
	bin := t.TempDir()
	run(t, root, "go", "build", "-o", bin, "./cmd/weft")
	t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))

	for _, page := range pagesWithPrograms {
		var programs [][]block
		_, blocks := split(read(t, page))
		for _, b := range blocks {
			if b.language == "go" && !isTest(b) {
				programs = append(programs, nil)
			}
			if b.language == "go" || b.language == "console" {
				require.NotEmpty(t, programs, "%s:%d follows no program", page, b.line)
				programs[len(programs)-1] = append(programs[len(programs)-1], b)
			}
		}
		require.NotEmpty(t, programs, page)
		for _, program := range programs {
			t.Run(fmt.Sprint(filepath.Base(page), ":", program[0].line), func(t *testing.T) {
				t.Parallel()
				follow(t, program)
			})
		}
	}
}

var word = regexp.MustCompile(`"([^"]*)"|(\S+)`)

// words splits a command as a shell would, if it has no quotes but double ones.
func words(command string) (list []string) {
	for _, m := range word.FindAllStringSubmatch(command, -1) {
		list = append(list, m[1]+m[2])
	}
	return list
}

func isTest(b block) bool { return strings.Contains(b.text, `"testing"`) }

// follow does what a reader would with a program's blocks.
func follow(t *testing.T, blocks []block) {
	dir := newModule(t)
	for _, b := range blocks {
		switch {
		case b.language == "console":
			for _, step := range strings.Split("\n"+b.text, "\n$ ")[1:] {
				command, want, _ := strings.Cut(step, "\n")
				assert.Equal(t, lines(want), lines(run(t, dir, words(command)...)), "line %d: %s", b.line, command)
			}
		case isTest(b):
			write(t, dir, "main_test.go", b.text)
		default:
			write(t, dir, "main.go", b.text)
		}
	}
	if blocks[len(blocks)-1].language != "console" { // the page shows no output for it
		run(t, dir, "go", "test", ".")
		run(t, dir, "weft", "run", "-n", "4", ".")
	}
}

// newModule makes a module that uses this checkout. It starts from Weft's own
// requirements, so that it needs no download.
func newModule(t *testing.T) string {
	const weft = "github.com/weft-hpc/weft"
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	dir := t.TempDir()
	write(t, dir, "go.mod", strings.Replace(read(t, "go.mod"), weft, "example.com/solver", 1)+
		fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", weft, checkout))
	write(t, dir, "go.sum", read(t, "go.sum"))
	return dir
}

func write(t *testing.T, dir, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
}

func run(t *testing.T, dir string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s:\n%s", args, out)
	return string(out)
}

var testTime = regexp.MustCompile(`(?m)^(ok\s+\S+)\s.*$`)

// lines drops what differs between runs: the order of lines, and go test's times.
func lines(output string) []string {
	return slices.Sorted(strings.SplitSeq(testTime.ReplaceAllString(strings.TrimSpace(output), "$1"), "\n"))
}
