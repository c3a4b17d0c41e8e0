package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

func TestRunBuildsGoCode(t *testing.T) {
	module := filepath.Join(t.TempDir(), "another module")
	require.NoError(t, os.CopyFS(module, os.DirFS("testdata/tagged")))
	require.NoError(t, os.WriteFile(filepath.Join(module, "go.mod"), []byte("module m\n"), 0o600))

	for name, code := range map[string][]string{
		"directory":    {"./testdata/tagged"},
		"other module": {module},
		"import path":  {"github.com/weft-hpc/weft/cmd/weft/testdata/tagged"},
		"files":        {"testdata/tagged/main.go", "testdata/tagged/word.go", "argument"},
	} {
		tmp := t.TempDir()
		got := finish(t, weft(t, append([]string{"run", "-n", "2", "-tags", "extra"}, code...)...), "GOTMPDIR="+tmp)
		assert.Equal(t, outcome{0, "tagged\ntagged\n", ""}, got, name)
		assert.True(t, isEmpty(tmp), name)
	}
}

func TestRunExplainsABadProgram(t *testing.T) {
	for _, c := range []struct {
		program string
		status  int
		want    string
	}{
		{"./testdata/tagged", 1, "undefined: word"},
		{"../../internal/settings", 1, "no main packages"},
		{"weft-no-such-program", 127, `cannot run "weft-no-such-program"`},
		{"./absent", 127, `cannot run "./absent"`},
		{"testdata/absent", 127, `cannot run "testdata/absent"`},
	} {
		tmp := t.TempDir()
		got := finish(t, weft(t, "run", "-n", "3", c.program), "GOTMPDIR="+tmp)
		assert.Equal(t, c.status, got.status, c.program)
		assert.Equal(t, 1, strings.Count(got.stderr, c.want), got.stderr)
		assert.True(t, isEmpty(tmp), c.program)
	}
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

func TestRunBuildsWithTheRaceDetector(t *testing.T) {
	proctest.Need(t, "cc")
	got := finish(t, weft(t, "run", "-n", "1", "-race", "./testdata/racy"), "CGO_ENABLED=1")
	assert.Equal(t, 66, got.status)
	assert.Contains(t, got.stderr, "DATA RACE")
}
