//go:build mxm && linux && cgo

package mxm_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric"
)

func descriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(entries)
}

// The model aborts if it finds any of these at teardown.
func TestCloseFinishesWhatIsLeft(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	openJob(t, 1, nil).close(t) // which starts Go's poller
	before := descriptors(t)

	j := openJob(t, 2, nil)
	start(j[0].Send, peer(1), make([]byte, large))
	start(j[0].Send, fabric.Envelope{Peer: 1, Context: 9000}, make([]byte, large))
	start(j[0].Recv, peer(fabric.AnySource), make([]byte, large))
	j.until(t, func() bool { _, ok := j[1].Claim(peer(0)); return ok })
	region, err := j[1].(fabric.RMA).Alloc(8)
	require.NoError(t, err)
	rma := j[0].(fabric.RMA)
	remote, err := rma.Attach(1, region.Key)
	require.NoError(t, err)
	start(func(op *fabric.Op) bool { return rma.Put(op, remote, 0) }, peer(1), make([]byte, 8))

	j.close(t)
	assert.LessOrEqual(t, descriptors(t), before)
}

// A dawdler is slow to hear that a barrier has ended.
type dawdler struct{ fabric.Bootstrap }

func (d dawdler) Barrier(ctx context.Context) error {
	defer time.Sleep(20 * time.Millisecond)
	return d.Bootstrap.Barrier(ctx)
}

// The model aborts a rank that disconnects from a peer that still needs it, or
// destroys its endpoint before a peer has disconnected.
func TestCloseWaitsForASlowPeer(t *testing.T) {
	j := openJob(t, 2, func(cfg *fabric.Config) {
		if cfg.Rank == 1 {
			cfg.Bootstrap = dawdler{cfg.Bootstrap}
		}
	})
	closed := make(chan error)
	go func() { closed <- j[0].Close(t.Context()) }()
	time.Sleep(20 * time.Millisecond)
	j[1:].succeed(t, start(j[1].Send, peer(0), make([]byte, large)))
	assert.NoError(t, j[1].Close(t.Context()))
	assert.NoError(t, <-closed)
}
