package main

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
)

func program(pancakes int) exampletest.Program {
	return func(ctx context.Context, world *comm.Team, out io.Writer) error {
		return run(ctx, world, pancakes, out)
	}
}

func TestSameAnswerEverywhere(t *testing.T) {
	exampletest.Everywhere(t, 2, program(7), func(out string) { assert.Contains(t, out, " 8 flips: 35\nverified\n") })
}

func TestAnyNumberOfRanks(t *testing.T) {
	for _, ranks := range []int{1, 3, 8} {
		for pancakes, want := range map[int]string{
			1: " 0 flips: 1\nverified\n",
			4: " 0 flips: 1\n 1 flips: 3\n 2 flips: 6\n 3 flips: 11\n 4 flips: 3\nverified\n",
		} {
			out, err := exampletest.Local(t, ranks, program(pancakes))
			assert.NoError(t, err)
			assert.Equal(t, want, out)
		}
	}
}

func TestBadHeight(t *testing.T) {
	for _, pancakes := range []int{0, 12} {
		_, err := exampletest.Local(t, 2, program(pancakes))
		assert.ErrorContains(t, err, "want 1 to 11")
	}
}
