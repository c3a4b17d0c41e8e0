package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestRanksRaceToFillEverySlot(t *testing.T) {
	const ranks, keys = 3, 12
	require.NoError(t, comm.Local(t.Context(), ranks, func(ctx context.Context, world *comm.Team) error {
		table, err := newTable(ctx, world, keys)
		if err != nil {
			return err
		}
		for key := int64(1); key <= keys; key++ {
			assert.NoError(t, table.add(ctx, key*key, key))
		}
		assert.ErrorIs(t, table.add(ctx, -1, 1), errFull)
		assert.NoError(t, table.fence(ctx))
		for key, want := range map[int64]int64{1: ranks, 49: 7 * ranks, 144: 12 * ranks, 2: 0, -1: 0} {
			got, err := table.get(ctx, key)
			assert.NoError(t, err)
			assert.Equal(t, want, got, "key %d", key)
		}
		return table.free(ctx)
	}))
}
