package verbs

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestSendFromReadOnlyMapping(t *testing.T) {
	onPair(t, func(p pair) {
		buf, err := unix.Mmap(-1, 0, mebibyte, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		require.NoError(p, err)
		if p.rank == 0 {
			fill(buf, 7)
			require.NoError(p, unix.Mprotect(buf, unix.PROT_READ))
		}
		p.transfer(buf)
		p.requireFilled(buf, 7)
	})
}

// limitLockedMemory leaves the rank no room for any further registration.
func (p pair) limitLockedMemory() {
	require.NoError(p, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 64 << 10, Max: 64 << 10}))
}

func (p pair) requireLockLimitNamed(err error) {
	require.ErrorContains(p, err, "ulimit -l")
	require.False(p, errors.Is(err, comm.ErrPeerFailed), err)
}

func TestPastTheLockLimit(t *testing.T) {
	onPair(t, func(p pair) {
		ctx := p.Context()
		w, err := comm.NewWindow[byte](ctx, p.world, mebibyte)
		require.NoError(p, err)
		for _, short := range [][]byte{make([]byte, 8), make([]byte, 4096), make([]byte, mebibyte/2)} {
			p.transfer(short) // the library registers buffers of its own as it first needs them
			require.NoError(p, w.Put(ctx, short, p.other, 0))
			require.NoError(p, w.Get(ctx, short, p.other, 0))
		}
		require.NoError(p, w.Fence(ctx))
		p.limitLockedMemory()

		// Messages are copied instead.
		p.transferChecked(make([]byte, mebibyte), 7)
		if p.rank == 0 {
			require.Positive(p, p.job.Stats().Registrations.Failed)
		}

		// An access either is too, or fails alone.
		if err := w.Put(ctx, make([]byte, mebibyte), p.other, 0); err != nil {
			p.requireLockLimitNamed(err)
		}
		if err := w.Get(ctx, make([]byte, mebibyte), p.other, 0); err != nil {
			p.requireLockLimitNamed(err)
		}
		require.NoError(p, w.Put(ctx, []byte{9}, p.other, 0))
		require.NoError(p, w.Fence(ctx))
		require.Equal(p, byte(9), w.Local()[0])
		require.NoError(p, w.Free(ctx))

		team, err := p.world.Dup(ctx)
		require.NoError(p, err)
		_, err = comm.NewWindow[byte](ctx, team, mebibyte)
		p.requireLockLimitNamed(err)
	})
}
