package comm_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

// An unboundedFabric is like a vendor's library: a standard send is copied, and succeeds at
// once however much its receiver holds.
type unboundedFabric struct{ fabric.Fabric }

func (f unboundedFabric) Info() fabric.Info {
	info := f.Fabric.Info()
	info.EagerLimit = -1
	return info
}

func (f unboundedFabric) Send(op *fabric.Op) bool {
	if op.Flags&fabric.Sync != 0 {
		return f.Fabric.Send(op)
	}
	f.Fabric.Send(&fabric.Op{Envelope: op.Envelope, Buf: bytes.Clone(op.Buf), Done: func(*fabric.Op) {}})
	op.Err = nil
	return true
}

func TestARootRunsOnlySoFarAheadOfALateMember(t *testing.T) {
	const limit, size, rounds = 256 << 10, 1000, 2000
	t.Setenv("WEFT_UNMATCHED_LIMIT", "256KiB")
	t.Setenv("WEFT_CHECK", "0") // with which every collective waits for all
	var sent atomic.Int64
	b := func(t testing.TB, ctx context.Context, world *comm.Team) {
		buf := make([]byte, size)
		if world.Rank() == 0 {
			sent.Store(0)
		}
		require.NoError(t, comm.Barrier(ctx, world))
		if world.Rank() == 1 {
			for last := int64(-1); last != sent.Load(); time.Sleep(50 * time.Millisecond) {
				last = sent.Load()
			}
			require.LessOrEqual(t, sent.Load()*size, int64(2*limit))
		}
		for range rounds {
			require.NoError(t, comm.Bcast(ctx, world, buf, 0))
			if world.Rank() == 0 {
				sent.Add(1)
			}
		}
	}
	// A wrapper has no shared memory, so the broadcasts go as messages.
	t.Run("own", func(t *testing.T) {
		inProcess(t, 2, b, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return struct{ fabric.Fabric }{f} }))
	})
	t.Run("unbounded", func(t *testing.T) {
		inProcess(t, 2, b, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return unboundedFabric{f} }))
	})
}
