package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

func program(stdin string, files ...string) exampletest.Program {
	return func(ctx context.Context, world *comm.Team, out io.Writer) error {
		return run(ctx, world, files, strings.NewReader(stdin), out)
	}
}

func serialSort(text string) string {
	if text == "" {
		return ""
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	slices.Sort(lines)
	return strings.Join(lines, "\n") + "\n"
}

// numbers returns n lines in no order.
func numbers(n int) string {
	var text strings.Builder
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		fmt.Fprintf(&text, "%d, and some more words\n", i)
	}
	return text.String()
}

func TestSameAnswerEverywhere(t *testing.T) {
	text := numbers(5000) + strings.Repeat("long ", 100_000)
	exampletest.Everywhere(t, 3, program(text), func(out string) { assert.Equal(t, serialSort(text), out) })
}

func TestAnyTextOnAnyNumberOfRanks(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\r\n", "a", "B", "é", "\t", "\x00", "\xff", strings.Repeat("a", maxSample)})
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 300).Draw(r, "text"), "")
		out, err := exampletest.Local(t, rapid.IntRange(1, 5).Draw(r, "ranks"), program(text))
		require.NoError(r, err)
		require.Equal(r, serialSort(text), out)
	})
}

func TestEqualsTheSortCommand(t *testing.T) {
	command := proctest.Need(t, "sort")
	if exec.Command(command, "-c", os.DevNull).Run() != nil {
		t.Skip("this sort is not the POSIX command")
	}
	t.Chdir(t.TempDir())
	t.Setenv("LC_ALL", "C")
	long := 1 << 20
	if os.Getenv("WEFTTEST_BIG") == "1" {
		long = 100e6
	}
	for name, text := range map[string]string{
		"empty":   "",
		"blank":   "\n\n",
		"windows": "\ufeffpear\r\napple\r\n\r\napple\n",
		"unended": "b\na",
		"scripts": "яблоко\nZoë\nzoe\n林檎\n🍎\ncaf\xe9\na\x00b\na\tb\na\n",
		"long":    "y\n" + strings.Repeat("x", long) + "\nx\n",
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	}
	for _, args := range []string{"empty", "blank", "windows", "unended", "scripts", "long", "unended empty windows scripts"} {
		want, err := exec.Command(command, strings.Fields(args)...).Output()
		require.NoError(t, err)
		got, err := exampletest.Local(t, 4, program("", strings.Fields(args)...))
		require.NoError(t, err)
		assert.True(t, got == string(want), "%s: got %.80q, want %.80q", args, got, want)
	}
}

func TestRanksShareTheLines(t *testing.T) {
	const ranks, lines = 4, 4000
	parts := cut([]byte(numbers(lines)), ranks)
	require.NoError(t, comm.Local(t.Context(), ranks, func(ctx context.Context, world *comm.Team) error {
		mine, err := sampleSort(ctx, world, parts[world.Rank()])
		assert.InEpsilon(t, lines/ranks, len(sortedLines(mine)), 0.2)
		return err
	}))
}

func TestMissingFileIsNamed(t *testing.T) {
	out, err := exampletest.Local(t, 3, program("", "main.go", "absent.txt"))
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.ErrorContains(t, err, "absent.txt")
	assert.Empty(t, out)
}
