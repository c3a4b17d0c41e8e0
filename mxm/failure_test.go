//go:build mxm && linux && cgo

package mxm_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/hosttest"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/mxm"
)

// This is all that a rank learns of a peer to which it has no IP route.
func TestTimeoutIsThePeersFailure(t *testing.T) {
	t.Setenv("MXM_MODEL_FAIL", "link")
	var failed []int
	j := openJob(t, 2, func(cfg *fabric.Config) {
		cfg.Failed = func(err *fabric.PeerError) { failed = append(failed, err.Rank) }
	})
	recv, send := start(j[0].Recv, peer(1), nil), start(j[0].Send, peer(1), nil)
	j.wait(t, send, recv)
	assert.EqualError(t, send.Err, "rank 1 failed: MXM: timed out")
	assert.ErrorIs(t, recv.Err, fabric.ErrPeerFailed)
	assert.Equal(t, []int{1}, failed)
}

func TestLocalErrorBlamesNoPeer(t *testing.T) {
	t.Setenv("MXM_MODEL_FAIL", "mxm_req_send")
	j := openJob(t, 2, func(cfg *fabric.Config) {
		cfg.Failed = func(err *fabric.PeerError) { t.Error(err) }
	})
	send := start(j[0].Send, peer(1), nil)
	j.wait(t, send)
	j[0].Progress()
	assert.EqualError(t, send.Err, "MXM: no memory")
}

// The model never completes these, nor says that the peer has gone.
func TestKilledPeer(t *testing.T) {
	if !proctest.IsRank() {
		r := proctest.Try(t, 2, proctest.Options{KeepGoing: true})
		assert.Equal(t, 128+int(syscall.SIGKILL), r.Status, r)
		assert.Equal(t, 1, strings.Count(r.Stdout, "--- PASS"), r)
		return
	}
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	f, err := mxm.Open(t.Context(), configOf(s))
	require.NoError(t, err)
	j, other := job{f}, 1-s.Identity().Rank
	word := fabric.Envelope{Peer: other, Tag: 1}
	if other == 0 {
		start(f.Send, peer(0), make([]byte, large))
		start(f.Send, peer(0), make([]byte, large))
		j.succeed(t, start(f.Send, word, []byte("last")), start(f.Recv, word, nil))
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}

	j.until(t, func() bool { _, ok := f.Probe(word); return ok })
	doomed := []*request{start(f.Send, peer(1), make([]byte, large)), start(f.Flush, peer(1), nil)}
	start(f.Send, word, nil)
	j.wait(t, doomed...)
	doomed = append(doomed, start(f.Recv, peer(1), make([]byte, large)), start(f.Recv, peer(fabric.AnySource), make([]byte, large)))
	j.wait(t, doomed...)
	for _, q := range doomed {
		assert.ErrorIs(t, q.Err, fabric.ErrPeerFailed)
	}
	last := start(f.Recv, word, make([]byte, 4))
	j.succeed(t, last)
	assert.Equal(t, "last", string(last.Buf))
	require.NoError(t, f.Close(t.Context()))
	require.NoError(t, s.Close(t.Context()))
}

func TestLivenessSocketsFollowTheLogarithm(t *testing.T) {
	if !proctest.IsRank() {
		r := proctest.Try(t, 64, proctest.Options{Env: []string{"WEFT_SPIN=0"}, Timeout: 10 * time.Minute})
		require.Zero(t, r.Status, r)
		return
	}
	hosttest.RequireFewLivenessSockets(t, "mxm")
}

// Most ranks are not the victim's neighbours. The model carries nothing between network
// namespaces, so the ranks only wait.
func TestKilledPeerOnAnotherHost(t *testing.T) {
	const ranks, victim = 12, 0
	if !proctest.IsRank() {
		pids := hosttest.Networks(t, 2)
		networks := slices.Repeat(pids[1:], ranks)
		networks[victim] = pids[0]
		r := proctest.Try(t, ranks, proctest.Options{KeepGoing: true, Env: []string{hosttest.Place(networks...)}})
		assert.Equal(t, ranks-1, strings.Count(r.Stdout, "--- PASS"), r)
		return
	}
	hosttest.Enter(t)
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	f, err := mxm.Open(t.Context(), configOf(s))
	require.NoError(t, err)
	if s.Identity().Rank == victim {
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}
	recv := start(f.Recv, peer(victim), nil)
	job{f}.wait(t, recv)
	assert.ErrorIs(t, recv.Err, fabric.ErrPeerFailed)
	require.NoError(t, f.Close(t.Context()))
	require.NoError(t, s.Close(t.Context()))
}

// A rank that quits takes its buffer back, and MXM must not deliver what the
// program then puts there.
func TestBufferOfARankThatQuit(t *testing.T) {
	j := openJob(t, 2, nil)
	out := make([]byte, large)
	start(j[0].Send, peer(1), out)
	j.until(t, func() bool { _, ok := j[1].Probe(peer(0)); return ok })
	quit(t, j[0])
	clear(out)
	q := start(j[1].Recv, peer(0), make([]byte, large))
	j[1:].wait(t, q)
	assert.ErrorIs(t, q.Err, fabric.ErrPeerFailed)
}
