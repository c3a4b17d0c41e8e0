package node

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/engine/shm"
	"github.com/weft-hpc/weft/internal/settings"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// openJob opens a Node for each rank, with the shm link or without, as a back end would.
func openJob(t *testing.T, withShm ...bool) []*Node {
	if !shm.Supported {
		t.Skip("this system has no shm link")
	}
	set, err := settings.Load()
	require.NoError(t, err)
	nodes := make([]*Node, len(withShm))
	for rank := range nodes {
		cfg := fabric.Config{
			Rank: rank, Size: len(nodes), LocalSize: len(nodes), Secret: []byte("the secret of the job under test"),
			Wake: func() {}, Failed: func(*fabric.PeerError) {}, Logger: slog.New(slog.DiscardHandler),
		}
		e := engine.New(engine.Config{Config: cfg, EagerLimit: 256 << 10, UnmatchedLimit: set.UnmatchedLimit})
		e.Start(func(peer int) {
			if peer == rank {
				nodes[rank].ConnectSelf()
			} else {
				nodes[rank].Connect(peer, nodes[peer].Address())
			}
		})
		set.Shm = withShm[rank]
		nodes[rank], err = Open(t.Context(), e, cfg, set)
		require.NoError(t, err)
		t.Cleanup(func() {
			ended, cancel := context.WithCancel(context.Background())
			cancel()
			nodes[rank].Close()
			assert.NoError(t, e.Close(ended))
		})
	}
	return nodes
}

func TestBothRanksOfAPairChooseTheSameLink(t *testing.T) {
	nodes := openJob(t, true, true, false, true)
	nodes[3].address.Host++
	for i, a := range nodes {
		for j, b := range nodes[:i] {
			want := i == 1
			assert.Equal(t, want, a.Reaches(b.Address()), "%d to %d", i, j)
			assert.Equal(t, want, b.Reaches(a.Address()), "%d to %d", j, i)
		}
	}
}

func TestMessagesReachAPeerAndTheRankItself(t *testing.T) {
	nodes := openJob(t, true, true, false)
	for _, pair := range [][2]int{{0, 1}, {1, 1}, {2, 2}} {
		from, to := nodes[pair[0]].engine, nodes[pair[1]].engine
		received := false
		recv := &fabric.Op{Envelope: fabric.Envelope{Peer: pair[0]}, Buf: []byte{0}, Done: func(*fabric.Op) { received = true }}
		require.False(t, to.Recv(recv))
		from.Send(&fabric.Op{Envelope: fabric.Envelope{Peer: pair[1]}, Buf: []byte{7}, Done: func(*fabric.Op) {}})
		for !received {
			from.Progress()
			to.Progress()
			runtime.Gosched()
		}
		require.NoError(t, recv.Err)
		require.Equal(t, []byte{7}, recv.Buf)
	}
}

func TestMemoryIsSharedOnlyWithTheShmLink(t *testing.T) {
	nodes := openJob(t, true, true, false)
	shared, err := nodes[0].Share(8)
	require.NoError(t, err)
	defer shared.Close()
	mapping, err := nodes[1].Map(t.Context(), shared.Key())
	require.NoError(t, err)
	defer mapping.Close()
	shared.Bytes()[0] = 7
	assert.EqualValues(t, 7, mapping.Bytes()[0])

	_, err = nodes[2].Share(8)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	_, err = nodes[2].Map(t.Context(), shared.Key())
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}
