//go:build ucx && linux && cgo

package ucx_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ucx"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// A receiver that reads its sender's memory must not take what that sender
// wrote there after Close for the message.
func TestBufferReusedAfterCloseIsNotDelivered(t *testing.T) {
	p := newPair(t)
	send := newCall(1, bytes.Repeat([]byte{1}, 4<<20))
	require.False(t, p[0].Send(&send.Op))
	drive(func() bool {
		_, offered := p[1].Probe(fabric.Envelope{})
		return offered
	}, p[:]...)
	require.NoError(t, p[0].Close(ended()))
	clear(send.Buf)

	recv := newCall(0, make([]byte, len(send.Buf)))
	recv.done = p[1].Recv(&recv.Op)
	drive(func() bool { return recv.done }, p[1])
	require.ErrorIs(t, recv.Err, fabric.ErrPeerFailed)
}

func TestCloseWithTransfersUnderWay(t *testing.T) {
	p := newPair(t)
	const n = 8
	for tag := range n {
		send := newCall(1, make([]byte, 4<<20))
		send.Tag = tag
		require.False(t, p[0].Send(&send.Op))
	}
	drive(func() bool {
		_, offered := p[1].Probe(fabric.Envelope{Tag: n - 1})
		return offered
	}, p[:]...)
	for tag := range n {
		recv := newCall(0, make([]byte, 4<<20))
		recv.Tag, recv.Done = tag, func(*fabric.Op) { t.Error("Close called Done") }
		require.False(t, p[1].Recv(&recv.Op))
	}
	require.NoError(t, p[1].Close(ended()))
}

// UCX 1.13 would keep such a send for good, and fail an assertion as the endpoint is closed.
func TestSyncSendJustAfterAnEndpointHasFailed(t *testing.T) {
	t.Setenv("UCX_TLS", "self,tcp") // which alone fails an endpoint by itself
	p := newPair(t)
	for from := range p {
		hello := newCall(1-from, nil)
		hello.done = p[from].Send(&hello.Op)
		drive(func() bool { return hello.done }, p[:]...)
	}
	require.NoError(t, p[0].Close(ended()))
	send := newCall(0, nil)
	send.Flags = fabric.Sync
	ucx.WithinFailingPoll(p[1], func() { send.done = p[1].Send(&send.Op) })
	drive(func() bool { return send.done }, p[1])
	require.ErrorIs(t, send.Err, fabric.ErrPeerFailed)
}

// With UCX_RESOLVE_REMOTE_EP_ID=auto, UCX 1.13 would ask to connect as the endpoint was made. Its
// reply would then wait for a socket to a rank that has gone, and fail an assertion.
func TestLeavingJustAfterCallingOverTCP(t *testing.T) {
	t.Setenv("UCX_TLS", "self,tcp")
	for polls := range 8 {
		p := newPair(t)
		hello, never := newCall(1, nil), newCall(0, nil)
		never.Tag = 1
		hello.done = p[0].Send(&hello.Op)
		for range polls {
			time.Sleep(2 * time.Millisecond)
			p[1].Progress()
			p[0].Progress()
		}
		require.NoError(t, p[0].Close(ended()))
		never.done = p[1].Recv(&never.Op)
		drive(func() bool { return never.done }, p[1])
		require.ErrorIs(t, never.Err, fabric.ErrPeerFailed)
	}
}

// A receive from any source has the first pieces of a message, and no more come.
func TestSenderLeavesHalfAMessage(t *testing.T) {
	t.Setenv("UCX_RNDV_THRESH", "inf")
	for _, postedFirst := range []bool{true, false} {
		p := newPair(t)
		hello, send := newCall(1, nil), newCall(1, make([]byte, 32<<20))
		hello.Tag = 1
		hello.done = p[0].Send(&hello.Op)
		drive(func() bool { return hello.done }, p[:]...)
		recv := newCall(fabric.AnySource, make([]byte, len(send.Buf)))
		if postedFirst {
			require.False(t, p[1].Recv(&recv.Op))
		}
		require.False(t, p[0].Send(&send.Op))
		require.NoError(t, p[0].Close(ended()))

		never := newCall(0, nil)
		never.Tag = 2
		never.done = p[1].Recv(&never.Op)
		drive(func() bool { return never.done }, p[1])
		if postedFirst {
			require.False(t, p[1].Cancel(&recv.Op))
		} else {
			recv.done = p[1].Recv(&recv.Op)
		}
		drive(func() bool { return recv.done }, p[1])
		require.ErrorIs(t, recv.Err, fabric.ErrPeerFailed)
	}
}

// Memory that has been freed is to its users like that of a rank that has died.
func TestFirstAccessToMemoryThatHasGone(t *testing.T) {
	t.Setenv("UCX_TLS", "self,sm")
	p := newPair(t)
	owner, user := p[1].(fabric.RMA), p[0].(fabric.RMA)
	region, err := owner.Alloc(4096)
	require.NoError(t, err)
	remote, err := user.Attach(1, region.Key)
	require.NoError(t, err)
	owner.Free(region)
	put := newCall(1, make([]byte, 8))
	put.done = user.Put(&put.Op, remote, 0)
	drive(func() bool { return put.done }, p[:]...)
	require.ErrorContains(t, put.Err, "memory has gone")
}

// Rank 1 is killed with a message delivered, one offered, and its queue full.
func TestKilledPeer(t *testing.T) {
	if !proctest.IsRank() {
		result := proctest.Try(t, 2, proctest.Options{KeepGoing: true})
		require.Contains(t, result.Stdout, "[0] PASS", "%v", result)
		return
	}
	session, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	cfg := config(session)
	var failures []int
	cfg.Failed = func(err *fabric.PeerError) { failures = append(failures, err.Rank) }
	f, err := ucx.Open(t.Context(), cfg)
	require.NoError(t, err)
	start := func(method func(*fabric.Op) bool, tag int, buf []byte) *call {
		c := newCall(1-cfg.Rank, buf)
		c.Tag = tag
		c.done = method(&c.Op)
		return c
	}
	wait := func(c *call) error {
		drive(func() bool { return c.done }, f)
		return c.Err
	}

	if cfg.Rank == 1 {
		start(f.Send, 1, []byte("last words"))
		require.NoError(t, wait(start(f.Flush, 0, nil)))
		start(f.Send, 2, make([]byte, 4<<20))
		require.NoError(t, wait(start(f.Send, 3, nil)))
		require.NoError(t, wait(start(f.Recv, 4, nil)))
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}
	require.NoError(t, wait(start(f.Recv, 3, nil)))
	never := start(f.Recv, 5, nil)
	start(f.Send, 4, nil)
	var flood []*call
	for range 5000 {
		flood = append(flood, start(f.Send, 6, make([]byte, 2000)))
	}
	require.ErrorIs(t, wait(never), fabric.ErrPeerFailed)
	for _, c := range flood {
		if err := wait(c); err != nil {
			require.ErrorIs(t, err, fabric.ErrPeerFailed)
		}
	}
	words := start(f.Recv, 1, make([]byte, 64))
	require.NoError(t, wait(words))
	require.Equal(t, "last words", string(words.Buf[:words.Size]))
	require.ErrorIs(t, wait(start(f.Recv, 2, make([]byte, 4<<20))), fabric.ErrPeerFailed)

	drive(f.Arm, f) // nothing is left to keep the rank awake
	require.Equal(t, []int{1}, failures)
	require.NoError(t, f.Close(t.Context()))
	require.NoError(t, session.Close(t.Context()))
}

// Rank 2 dies with an element of rank 0's queue claimed, as its message cannot be read.
func TestPeerKilledWhileItWrites(t *testing.T) {
	if !ucp.CanRepairQueues() {
		t.Skip("the layout of this UCX's queues has not been checked, so Weft leaves them alone")
	}
	if !proctest.IsRank() {
		result := proctest.Try(t, 3, proctest.Options{KeepGoing: true, Env: []string{"UCX_TLS=self,sm"}})
		require.Contains(t, result.Stderr, "SIGSEGV", "%v", result)
		require.Equal(t, 2, strings.Count(result.Stdout, "] PASS"), "%v", result)
		require.NotContains(t, result.Stdout, "UCX", "the library complained")
		return
	}
	session, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	f, err := ucx.Open(t.Context(), config(session))
	require.NoError(t, err)
	do := blocking(f)

	switch session.Identity().Rank {
	case 0:
		require.NoError(t, errors.Join(do(f.Send, 1, nil), do(f.Recv, 2, nil)))
		require.ErrorIs(t, do(f.Recv, 2, make([]byte, 1024)), fabric.ErrPeerFailed)
		words := make([]byte, 5)
		require.NoError(t, do(f.Recv, 1, words))
		require.Equal(t, "after", string(words))
		require.NoError(t, do(f.Send, 1, nil))
	case 1:
		require.NoError(t, do(f.Recv, 0, nil))
		require.ErrorIs(t, do(f.Recv, 2, nil), fabric.ErrPeerFailed)
		require.NoError(t, do(f.Send, 0, []byte("after")))
		require.NoError(t, do(f.Recv, 0, nil))
	case 2:
		unreadable, err := syscall.Mmap(-1, 0, 1024, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		require.NoError(t, errors.Join(err, do(f.Send, 0, nil)))
		t.Fatal("it has survived", do(f.Send, 0, unreadable))
	}
	require.NoError(t, f.Close(t.Context()))
	require.NoError(t, session.Close(t.Context()))
}

// Ranks that all call each other leave at once, each after a few polls.
func TestLeavingWhileConnecting(t *testing.T) {
	const ranks = 3
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var wg sync.WaitGroup
		for id, s := range bootstrap.Local(ranks) {
			stay := time.Duration(rng.Int64N(int64(20*time.Millisecond) >> rng.IntN(6)))
			wg.Go(func() {
				f, err := ucx.Open(t.Context(), config(s))
				if !assert.NoError(t, err) {
					return
				}
				var sends []*call
				for peer := range ranks {
					if c := newCall(peer, make([]byte, 1<<20)); peer != id {
						c.done = f.Send(&c.Op)
						sends = append(sends, c)
					}
				}
				start := time.Now()
				drive(func() bool { return id == int(seed%ranks) || time.Since(start) > stay }, f)
				if id == int(seed%ranks) { // this one stays to see the others go
					drive(func() bool { return sends[0].done && sends[1].done }, f)
					assert.ErrorIs(t, sends[0].Err, fabric.ErrPeerFailed)
					assert.ErrorIs(t, sends[1].Err, fabric.ErrPeerFailed)
				}
				assert.NoError(t, f.Close(ended()))
			})
		}
		wg.Wait()
	}
}
