package flush

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestCallCompletesWithItsLastPartAndKeepsAFailure(t *testing.T) {
	var pool Pool
	op := &fabric.Op{Err: errors.New("from an earlier use")}
	c := pool.Begin(op)
	c.Add()
	require.Nil(t, c.End(nil), "the part that Begin made is still there")
	require.NoError(t, op.Err)

	c.Add()
	c.Add()
	require.Nil(t, c.End(nil))
	require.Nil(t, c.End(fabric.ErrPeerFailed))
	require.Same(t, op, c.End(nil))
	require.ErrorIs(t, op.Err, fabric.ErrPeerFailed)
}

func TestFlushAllocatesNothing(t *testing.T) {
	var (
		pool Pool
		q    Queue[*Call]
		op   fabric.Op
	)
	require.Zero(t, testing.AllocsPerRun(100, func() {
		g := q.Join()
		q.Push(pool.Begin(&op))
		q.Leave(g)
		q.Pop().End(nil)
	}))
}
