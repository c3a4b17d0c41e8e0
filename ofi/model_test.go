//go:build ofi && linux && cgo

package ofi_test

// Faults that only the models of build/models/ofi can make.

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/internal/linked"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ofi"
)

const modelVariable = "WEFTTEST_OFI_MODEL"

func withFault(t *testing.T, fault string) {
	if os.Getenv(modelVariable) == "" {
		t.Skip("it needs a model of a provider: run build/models/ofi/test")
	}
	t.Setenv("WEFT_SHM", "0")
	t.Setenv("WEFTTEST_OFI_FAULT", fault)
}

func TestModelThatDoesNotOpenIsNotReplacedByTCP(t *testing.T) {
	withFault(t, "domain")
	err := runPair(t, func(context.Context, *comm.Team) error { return nil })
	require.Error(t, err)
	assert.Regexp(t, `provider (cxi|efa), domain \w+: fi_domain: No such device`, err.Error())
}

func TestModelThatRegistersNoBufferHasItCopied(t *testing.T) {
	withFault(t, "register")
	stats := statsOf(t, func(ctx context.Context, world *comm.Team) error { return exchange(ctx, world, 1<<20, 1) })
	assert.Positive(t, stats.Registrations.Failed)
	assert.Zero(t, stats.Registrations.Made)
	require.NoError(t, fabrictest.RunLocal(t.Context(), ofi.Open, "", 1), "with its puts and gets")
}

func TestModelThatReachesNoPeerTimesOut(t *testing.T) {
	withFault(t, "unreachable")
	t.Setenv("WEFT_CONNECT_TIMEOUT", "2s")
	err := runPair(t, func(ctx context.Context, world *comm.Team) error { return exchange(ctx, world, 8, 1) })
	assert.ErrorIs(t, err, comm.ErrPeerFailed)
	assert.ErrorContains(t, err, "has not reached it")
}

// The receiver finds the gap, and tells the sender.
func TestModelThatLosesAFrameFailsBothEnds(t *testing.T) {
	withFault(t, "lose")
	t.Setenv("WEFT_PEER_TIMEOUT", "1s")
	var errs [2]error
	told := make(chan struct{})
	_ = runPair(t, func(ctx context.Context, world *comm.Team) error {
		rank := world.Rank()
		for i := 0; i < 20 && errs[rank] == nil; i++ {
			if rank == 0 {
				errs[0] = comm.Send(ctx, world, []int{i}, 1, 0)
				continue
			}
			got := []int{-1}
			if _, errs[1] = comm.Recv(ctx, world, got, 0, 0); errs[1] == nil {
				assert.Equal(t, []int{i}, got)
			}
		}
		if rank == 0 {
			_, errs[0] = comm.Recv[int](ctx, world, nil, 1, 0)
			close(told)
		}
		<-told
		return errs[rank]
	})
	for _, err := range errs {
		assert.ErrorIs(t, err, comm.ErrPeerFailed)
		assert.ErrorContains(t, err, "has lost a frame")
	}
}

func TestModelThatRunsOutOfBuffersFailsEveryPeer(t *testing.T) {
	withFault(t, "exhausted")
	err := runPair(t, func(ctx context.Context, world *comm.Team) error { return exchange(ctx, world, 8, 100) })
	assert.ErrorIs(t, err, comm.ErrPeerFailed)
	assert.ErrorContains(t, err, "No buffer space")
}

func TestModelThatRepeatsAnErrorFailsThePeer(t *testing.T) {
	withFault(t, "repeat")
	err := runPair(t, func(ctx context.Context, world *comm.Team) error { return exchange(ctx, world, 1<<20, 1) })
	assert.ErrorIs(t, err, comm.ErrPeerFailed)
	assert.ErrorContains(t, err, "No route to host")
}

// The fault must be there before main, so the ranks are processes.
func TestModelWithAForeignMonitorDoesNotOpen(t *testing.T) {
	withFault(t, "monitor")
	if !proctest.IsRank() {
		proctest.Run(t, 1)
		return
	}
	_, err := linked.Libraries["ofi"]()
	assert.ErrorContains(t, err, "another library has turned on its registration cache")
}
