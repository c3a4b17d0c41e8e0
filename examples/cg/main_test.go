package main

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
)

func program(size int) exampletest.Program {
	return func(ctx context.Context, world *comm.Team, out io.Writer) error { return run(ctx, world, size, out) }
}

func TestSameAnswerEverywhere(t *testing.T) {
	exampletest.Everywhere(t, 4, program(15), func(out string) {
		assert.Regexp(t, `^225 unknowns on 2 × 2 ranks: \d\d steps, .*\nverified\n$`, out)
	})
}

func TestAnyGrid(t *testing.T) {
	for ranks, grid := range map[int]string{1: "1 × 1", 3: "3 × 1", 6: "3 × 2"} {
		for _, size := range []int{1, 2, 3, 13} {
			out, err := exampletest.Local(t, ranks, program(size))
			assert.NoError(t, err, "size %d on %d ranks", size, ranks)
			assert.Contains(t, out, grid)
		}
	}
}

func TestBadSize(t *testing.T) {
	for _, size := range []int{-1, 0, maxSize + 1} {
		_, err := exampletest.Local(t, 2, program(size))
		assert.ErrorContains(t, err, "want 1 to")
	}
}
