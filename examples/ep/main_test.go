package main

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
)

func program(c class) exampletest.Program {
	return func(ctx context.Context, world *comm.Team, out io.Writer) error { return run(ctx, world, c, out) }
}

// serial makes a class whose answer is drawn in one piece, with no jump.
func serial(pairs int) class {
	t := draw(0, pairs)
	return class{pairs, t.sumX, t.sumY}
}

func TestClassS(t *testing.T) {
	if testing.Short() {
		t.Skip("it draws 16 million pairs")
	}
	out, err := exampletest.Local(t, 4, program(classes["S"]))
	require.NoError(t, err)
	assert.Contains(t, out, "verified")
}

func TestSameAnswerEverywhere(t *testing.T) {
	exampletest.Everywhere(t, 3, program(serial(1<<14)), func(out string) { assert.Contains(t, out, "verified") })
}

func TestAnyNumberOfRanks(t *testing.T) {
	for _, ranks := range []int{1, 2, 7, 16} {
		for _, pairs := range []int{10, 1001} {
			_, err := exampletest.Local(t, ranks, program(serial(pairs)))
			assert.NoError(t, err, "%d pairs on %d ranks", pairs, ranks)
		}
	}
}

func TestWrongSumIsRefused(t *testing.T) {
	c := serial(1000)
	c.sumY *= 1 + 2*tolerance
	out, err := exampletest.Local(t, 2, program(c))
	require.ErrorContains(t, err, "the sums should be")
	assert.NotContains(t, out, "verified")
}
