//go:build mxm && linux && cgo

package mxm_test

import (
	"context"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

func TestShortPutsCompleteAtOnceUpToALimit(t *testing.T) {
	const n = 3000
	j := openJob(t, 2, nil)
	origin := j[0].(fabric.RMA)
	region, err := j[1].(fabric.RMA).Alloc(8 * n)
	require.NoError(t, err)
	remote, err := origin.Attach(1, region.Key)
	require.NoError(t, err)

	var puts []*request
	for i := range n {
		put := func(op *fabric.Op) bool { return origin.Put(op, remote, 8*i) }
		puts = append(puts, start(put, peer(1), binary.NativeEndian.AppendUint64(nil, uint64(i+1))))
	}
	assert.True(t, puts[0].done)
	assert.True(t, slices.ContainsFunc(puts, func(q *request) bool { return !q.done }))
	j.succeed(t, start(origin.FlushRemote, peer(1), nil))
	for i := range n {
		require.EqualValues(t, i+1, binary.NativeEndian.Uint64(region.Bytes[8*i:]))
	}
}

func TestRegistrationIsRefused(t *testing.T) {
	t.Setenv("MXM_MODEL_FAIL", "mxm_mem_map")
	_, err := openJob(t, 1, nil)[0].(fabric.RMA).Alloc(100)
	assert.EqualError(t, err, "allocating 100 bytes: mxm_mem_map: MXM: no memory")
}

func TestKeyOfAnotherFabric(t *testing.T) {
	_, err := openJob(t, 1, nil)[0].(fabric.RMA).Attach(0, []byte("short"))
	assert.ErrorContains(t, err, "not 5")
}

// With no adapter to go through, windows go by messages. The model aborts on an atomic
// whose endpoint has several network transports, or too few queue pairs.
func TestWindowsWithAndWithoutANetwork(t *testing.T) {
	for transports, native := range map[string]bool{
		"self,shm,rc": true, "self,shm,rc,dc,ud": true, "dc,ud": true, "self,shm": false,
	} {
		t.Setenv("MXM_TLS", transports)
		_, ok := openJob(t, 2, nil)[0].(fabric.RMA)
		assert.Equal(t, native, ok, transports)

		assert.NoError(t, comm.Local(t.Context(), 3, func(ctx context.Context, world *comm.Team) error {
			w, err := comm.NewWindow[uint64](ctx, world, 1)
			if err != nil {
				return err
			}
			_, err = comm.FetchOr(ctx, w, 0, 0, 1<<world.Rank())
			assert.NoError(t, err)
			assert.NoError(t, w.Fence(ctx))
			if world.Rank() == 0 {
				assert.EqualValues(t, 0b111, w.Local()[0])
			}
			return w.Free(ctx)
		}, comm.WithFabric("mxm")), transports)
	}
}

// An announcer closes a channel when its rank, which has read MXM's settings by then, first
// puts a value.
type announcer struct {
	fabric.Bootstrap
	published chan struct{}
}

func (a announcer) Put(ctx context.Context, key string, value []byte) error {
	select {
	case <-a.published:
	default:
		close(a.published)
	}
	return a.Bootstrap.Put(ctx, key, value)
}

// Rank 2 would otherwise update a word by ud while the others do so by rc.
func TestRanksWithDifferentTransportsHaveNoRMA(t *testing.T) {
	var previous chan struct{}
	j := openJob(t, 3, func(cfg *fabric.Config) {
		if previous != nil {
			<-previous
		}
		t.Setenv("MXM_TLS", []string{"rc,ud", "rc,ud", "ud"}[cfg.Rank])
		previous = make(chan struct{})
		cfg.Bootstrap = announcer{cfg.Bootstrap, previous}
	})
	for rank, f := range j {
		assert.NotImplements(t, (*fabric.RMA)(nil), f, "rank %d", rank)
	}
	j.succeed(t, start(j[0].Send, peer(2), nil), start(j[2].Recv, peer(0), nil))
}
