package comm_test

import (
	"bytes"
	"context"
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
	b := func(t testing.TB, ctx context.Context, world *comm.Team) {
		buf := make([]byte, size)
		require.NoError(t, comm.Barrier(ctx, world))
		ahead := 0 // the root tells of each broadcast that it has left
		if world.Rank() == 1 {
			for ; ; ahead++ {
				soon, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
				_, err := comm.Recv[byte](soon, world, nil, 0, cueTag)
				cancel()
				if err != nil {
					break
				}
			}
			require.LessOrEqual(t, ahead*size, 2*limit)
		}
		for range rounds {
			require.NoError(t, comm.Bcast(ctx, world, buf, 0))
			if world.Rank() == 0 {
				comm.Isend[byte](world, nil, 1, cueTag)
			}
		}
		for ; world.Rank() == 1 && ahead < rounds; ahead++ {
			awaitCue(t, ctx, world, 0)
		}
	}
	t.Run("own", func(t *testing.T) { acrossProcesses(t, 2, b) })
	t.Run("unbounded", func(t *testing.T) {
		acrossProcesses(t, 2, b, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return unboundedFabric{f} }))
	})
}

// The bound holds up only a root that is far ahead. Here it never is by more than one broadcast.
func TestARootDoesNotWaitForAMemberThatKeepsUp(t *testing.T) {
	t.Setenv("WEFT_UNMATCHED_LIMIT", "256KiB")
	t.Setenv("WEFT_CHECK", "0")
	acrossProcesses(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for round := range 500 {
			buf := noise(1000, round)
			if world.Rank() == 1 {
				clear(buf)
				awaitCue(t, ctx, world, 0)
			}
			require.NoError(t, comm.Bcast(ctx, world, buf, 0), "round %d", round)
			require.Equal(t, noise(1000, round), buf)
			clear(buf)
			if world.Rank() == 0 {
				cue(t, ctx, world, 1)
				awaitCue(t, ctx, world, 1)
			} else {
				cue(t, ctx, world, 0)
			}
		}
	}, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return unboundedFabric{f} }))
}
