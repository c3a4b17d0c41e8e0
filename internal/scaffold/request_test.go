package scaffold

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableRecyclesRequestsAndFindsThemByID(t *testing.T) {
	table := Table[int]{New: func() *int { return new(int) }}
	first, second := table.Get(), table.Get()
	require.Same(t, first, table.Find(1))
	require.Same(t, second, table.Find(2))
	require.Nil(t, table.Find(0))
	require.Nil(t, table.Find(3))

	table.Put(first)
	require.False(t, table.Idle())
	table.Put(second)
	require.True(t, table.Idle())
	require.Same(t, second, table.Get())
	require.Len(t, table.All, 2)
}
