package main

import (
	"context"
	"fmt"
	"go/build"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
)

func wordcount(t *testing.T, ranks int, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	err = comm.Local(t.Context(), ranks, func(ctx context.Context, world *comm.Team) error {
		return run(ctx, world, args, &out, &errOut)
	})
	return out.String(), errOut.String(), err
}

// sourceTree is a part of Go's source that fills several chunks, in many scripts.
var sourceTree = filepath.Join(build.Default.GOROOT, "src", "unicode")

// assertSerial checks a full list against whole files and a regular expression.
func assertSerial(t *testing.T, dir, list string) {
	word := regexp.MustCompile(`[\pL\pN](?:['’]*[\pL\pN\pM])*`)
	want, total := map[string]int{}, 0
	require.NoError(t, filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(name)
		for _, w := range word.FindAllString(string(text), -1) {
			want[strings.ToLower(strings.ReplaceAll(w, "’", "'"))]++
			total++
		}
		return err
	}))
	require.Greater(t, total, 10_000)

	list, ok := strings.CutSuffix(list, fmt.Sprintf("%9d in all, %d distinct\n", total, len(want)))
	require.True(t, ok, "want %d words, %d distinct", total, len(want))
	got := map[string]int{}
	for line := range strings.Lines(list) {
		n, w, _ := strings.Cut(strings.TrimSpace(line), " ")
		got[w], _ = strconv.Atoi(n)
	}
	assert.Equal(t, want, got)
}

func TestAgreesWithASerialCount(t *testing.T) {
	alone, _, err := wordcount(t, 1, "-top", "0", sourceTree)
	require.NoError(t, err)
	assertSerial(t, sourceTree, alone)
	for _, ranks := range []int{2, 7} {
		out, _, err := wordcount(t, ranks, "-top", "0", sourceTree)
		require.NoError(t, err)
		assert.Equal(t, alone, out)
	}
}

func TestSameAnswerEverywhere(t *testing.T) {
	exampletest.Everywhere(t, 3, func(ctx context.Context, world *comm.Team, out io.Writer) error {
		return run(ctx, world, []string{"-top", "0", sourceTree}, out, io.Discard)
	}, func(out string) { assertSerial(t, sourceTree, out) })
}

func TestAwkwardFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	files := map[string]string{
		"empty":    "",
		"windows":  "\ufeffAlpha beta\r\nalpha",
		"latin1":   "beta\xe9beta\n",
		"one line": strings.Repeat("γάμμα,", chunkSize/4),
		"prose":    strings.Repeat("δέλτα ", chunkSize/2),
	}
	for i := range 1000 {
		files[fmt.Sprintf("many/%d/%d", i%10, i)] = "tiny"
	}
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	}
	for _, ranks := range []int{1, 3} {
		out, warning, err := wordcount(t, ranks, ".")
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprintf("%9d δέλτα\n%9d γάμμα\n     1000 tiny\n        3 beta\n        2 alpha\n%9d in all, 5 distinct\n",
			chunkSize/2, chunkSize/4, chunkSize*3/4+1005), out)
		assert.Contains(t, warning, `"latin1" (1 of 1005 files)`)

		out, _, err = wordcount(t, ranks, "empty")
		require.NoError(t, err)
		assert.Equal(t, "        0 in all, 0 distinct\n", out)
	}
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"":                   "no files",
		"main.go absent.txt": "absent.txt",
		"-top -1 main.go":    "-top -1",
		"-top many main.go":  `"many"`,
	} {
		out, _, err := wordcount(t, 3, strings.Fields(args)...)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, out)
	}
}

func TestHelpEndsTheWorkers(t *testing.T) {
	out, _, err := wordcount(t, 3, "-h")
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(out, "usage:"))
}
