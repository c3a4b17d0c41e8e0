package main

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
)

func program(keys int) exampletest.Program {
	return func(ctx context.Context, world *comm.Team, out io.Writer) error { return run(ctx, world, keys, out) }
}

// 60, 72, 84, 90 and 96 all have 12 divisors.
const answer = "up to 100, none has more divisors than 60, with 12\nverified\n"

func TestSameAnswerEverywhere(t *testing.T) {
	exampletest.Everywhere(t, 3, program(100), func(out string) { assert.Equal(t, answer, out) })
}

func TestAnyNumberOfRanks(t *testing.T) {
	for _, ranks := range []int{1, 2, 7} {
		out, err := exampletest.Local(t, ranks, program(100))
		assert.NoError(t, err)
		assert.Equal(t, answer, out)
		_, err = exampletest.Local(t, ranks, program(1))
		assert.NoError(t, err)
	}
}

func TestBadKeys(t *testing.T) {
	for _, keys := range []int{0, maxKeys + 1} {
		_, err := exampletest.Local(t, 2, program(keys))
		assert.ErrorContains(t, err, "want 1 to")
	}
}
