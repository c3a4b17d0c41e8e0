package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"image/png"
	"io"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/examples/heat/internal/plate"
	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
)

// serialChecksum solves the problem with no strips, border or messages.
func serialChecksum(size, steps int) string {
	field := make([]float64, size*size)
	at := func(y, x int) float64 {
		if y < 0 || y >= size || x < 0 || x >= size {
			return plate.Room
		}
		return field[y*size+x]
	}
	for step := range steps + 1 {
		next := make([]float64, len(field))
		for i := range next {
			y, x := i/size, i%size
			switch t, heated := plate.HeaterAt(y, x, size); {
			case heated:
				next[i] = t
			case step == 0:
				next[i] = plate.Room
			default:
				next[i] = (at(y, x) + at(y, x-1) + at(y, x+1) + at(y-1, x) + at(y+1, x)) * 0.2
			}
		}
		field = next
	}
	var bits []byte
	for _, t := range field {
		bits = binary.LittleEndian.AppendUint64(bits, math.Float64bits(t))
	}
	return fmt.Sprintf("checksum %.8x\n", sha256.Sum256(bits))
}

// program draws its picture in the current directory. Its output lacks the first
// line, which names the fabric.
func program(size, steps int) exampletest.Program {
	args := []string{"-size", fmt.Sprint(size), "-steps", fmt.Sprint(steps)}
	return func(ctx context.Context, world *comm.Team, out io.Writer) error {
		var all strings.Builder
		err := run(ctx, world, args, &all)
		_, rest, _ := strings.Cut(all.String(), "\n")
		fmt.Fprint(out, rest)
		return err
	}
}

// assertSolved checks the output and the picture against the serial solution.
func assertSolved(t *testing.T, size, steps int, out string) {
	assert.Contains(t, out, serialChecksum(size, steps))
	file, err := os.Open("heat.png")
	require.NoError(t, err)
	defer file.Close()
	img, err := png.Decode(file)
	require.NoError(t, err)
	assert.Equal(t, size, img.Bounds().Dx())
}

func TestFieldIsTheSameOnAnyNumberOfRanks(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NotEqual(t, serialChecksum(13, 49), serialChecksum(13, 50), "the plate must still be warming")
	for _, c := range []struct{ ranks, size, steps int }{
		{1, 50, 50}, {3, 50, 50}, {4, 50, 50}, {13, 13, 50}, {2, 50, 0}, {1, 1, 3},
	} {
		out, err := exampletest.Local(t, c.ranks, program(c.size, c.steps))
		require.NoError(t, err, "%+v", c)
		assertSolved(t, c.size, c.steps, out)
	}
}

func TestSameAnswerEverywhere(t *testing.T) {
	t.Chdir(t.TempDir())
	exampletest.Everywhere(t, 4, program(101, 60), func(out string) { assertSolved(t, 101, 60, out) })
}

func TestOneRankReportsBadFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"-size 2":     "a row for each of the 3 ranks",
		"-size 0":     "-size 0: want 1 to",
		"-size 99999": "-size 99999: want 1 to",
		"-size big":   `"big"`,
		"-steps -1":   "-steps -1",
		"-o no/a.png": "-o: open no/a.png",
		"-speed 3":    "-speed",
		"512":         `unexpected argument "512"`,
	} {
		var errs [3]error
		require.NoError(t, comm.Local(t.Context(), len(errs), func(ctx context.Context, world *comm.Team) error {
			var out strings.Builder
			errs[world.Rank()] = run(ctx, world, strings.Fields(args), &out)
			assert.Empty(t, out.String())
			return nil
		}))
		assert.ErrorContains(t, errs[0], want)
		assert.Equal(t, []error{nil, nil}, errs[1:], args)
	}
	assert.NoFileExists(t, "heat.png")
}
