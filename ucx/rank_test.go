//go:build ucx && linux && cgo

package ucx_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ucx"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// A pair is a job of two ranks that one goroutine drives.
type pair [2]fabric.Fabric

func newPair(t testing.TB) pair {
	var p pair
	var errs [2]error
	var wg sync.WaitGroup
	for i, s := range bootstrap.Local(2) {
		wg.Go(func() { p[i], errs[i] = ucx.Open(t.Context(), config(s)) })
	}
	wg.Wait()
	require.NoError(t, errors.Join(errs[:]...))
	t.Cleanup(func() { require.NoError(t, errors.Join(p[0].Close(ended()), p[1].Close(ended()))) })
	return p
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// A call is an Op that notes its completion.
type call struct {
	fabric.Op
	done bool
}

func newCall(peer int, buf []byte) *call {
	c := &call{Op: fabric.Op{Envelope: fabric.Envelope{Peer: peer}, Buf: buf}}
	c.Done = func(*fabric.Op) { c.done = true }
	return c
}

func drive(done func() bool, fabrics ...fabric.Fabric) {
	for !done() {
		for _, f := range fabrics {
			f.Progress()
		}
		runtime.Gosched()
	}
}

// blocking returns a function that starts an Op with a method of f, and waits.
func blocking(f fabric.Fabric) func(method func(*fabric.Op) bool, peer int, buf []byte) error {
	return func(method func(*fabric.Op) bool, peer int, buf []byte) error {
		c := newCall(peer, buf)
		for c.done = method(&c.Op); !c.done; {
			if !f.Progress() {
				time.Sleep(time.Millisecond)
			}
		}
		return c.Err
	}
}

func TestALibraryThatCannotStartSaysWhy(t *testing.T) {
	for _, bad := range [][2]string{{"UCX_TLS", "smoke_signals"}, {"UCX_RNDV_THRESH", "plenty"}} {
		t.Run(bad[0], func(t *testing.T) {
			t.Setenv(bad[0], bad[1])
			_, err := ucx.Open(t.Context(), config(bootstrap.Local(1)[0]))
			require.ErrorContains(t, err, bad[1])
			_, err = ucp.Describe()
			require.ErrorContains(t, err, bad[1])
		})
	}
}

func TestSharedMemoryPastTheFileSizeLimit(t *testing.T) {
	if !proctest.IsRank() {
		proctest.Run(t, 1, "UCX_TLS=self,posix")
		return
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGXFSZ)
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 16 << 10, Max: old.Max}))
	_, err := ucx.Open(t.Context(), config(bootstrap.Local(1)[0]))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old))
	require.ErrorIs(t, err, comm.ErrExhausted)
	require.ErrorContains(t, err, "ulimit -f")
	signal.Stop(signals) // which waits for any that are on their way
	require.Empty(t, signals, "the kernel sent SIGXFSZ")
}

func TestDescribeFollowsTheSettings(t *testing.T) {
	t.Setenv("UCX_TLS", "self,tcp")
	t.Setenv("UCX_NET_DEVICES", "lo")
	text, err := ucp.Describe()
	require.NoError(t, err)
	require.Regexp(t, `^UCX 1\.\d+\.\d+, with self/\w+ tcp/lo$`, text)
}

func TestAWarningGoesToTheLogger(t *testing.T) {
	t.Setenv("UCX_TLS", "self,smoke_signals")
	var log strings.Builder
	cfg := config(bootstrap.Local(1)[0])
	cfg.Logger = slog.New(slog.NewTextHandler(&log, nil))
	f, err := ucx.Open(t.Context(), cfg)
	require.NoError(t, err)
	require.NoError(t, f.Close(t.Context()))
	require.Contains(t, log.String(), "smoke_signals")
}

// A sender whose receiver has stopped polling can sleep, though its queue is full.
func TestABlockedSenderSleeps(t *testing.T) {
	p := newPair(t)
	first := newCall(1, nil)
	first.done = p[0].Send(&first.Op)
	drive(func() bool { return first.done }, p[:]...)
	var last *call
	for range 5000 {
		last = newCall(1, make([]byte, 2000))
		last.done = p[0].Send(&last.Op)
	}
	drive(p[0].Arm, p[0])
	drive(func() bool { return last.done }, p[:]...)
	require.NoError(t, last.Err)
}

// The lower rank finds that out, whichever has the need.
func TestAPeerThatNoTransportReaches(t *testing.T) {
	t.Setenv("UCX_TLS", "self")
	for from := range 2 {
		p := newPair(t)
		send := newCall(1-from, nil)
		send.done = p[from].Send(&send.Op)
		drive(func() bool { return send.done }, p[:]...)
		require.ErrorIs(t, send.Err, fabric.ErrPeerFailed)
		require.Contains(t, strings.ToLower(send.Err.Error()), "unreachable")
	}
}

func TestEndpointsConnectOnFirstUse(t *testing.T) {
	p := newPair(t)
	require.Zero(t, p[0].Stats())
	send := newCall(1, make([]byte, 5))
	send.done = p[0].Send(&send.Op)
	drive(func() bool { return send.done }, p[:]...)
	require.Equal(t, fabric.Stats{Endpoints: 1, Sent: []fabric.Traffic{{Link: "ucx", Protocol: "standard", Messages: 1, Bytes: 5}}}, p[0].Stats())
}

func TestTransfersAllocateNothing(t *testing.T) {
	p := newPair(t)
	for _, size := range []int{8, 4096, 1 << 20} {
		send, recv := newCall(1, make([]byte, size)), newCall(0, make([]byte, size))
		require.Zero(t, testing.AllocsPerRun(50, func() {
			recv.done, send.done = p[1].Recv(&recv.Op), p[0].Send(&send.Op)
			drive(func() bool { return send.done && recv.done }, p[0], p[1])
		}), "%d bytes", size)
		require.NoError(t, errors.Join(send.Err, recv.Err))
	}
}

// The profiler's signal lands inside UCX, and has its stack unwound there.
func TestUnderTheProfiler(t *testing.T) {
	if pprof.StartCPUProfile(io.Discard) == nil { // otherwise it is running already
		defer pprof.StopCPUProfile()
	}
	require.NoError(t, fabrictest.RunLocal(t.Context(), ucx.Open, "", 2))
}
