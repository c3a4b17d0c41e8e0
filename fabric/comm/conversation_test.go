package comm_test

// What tests need to script a conversation between ranks.

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

const (
	// largeSize is past the eager limit of any sensible fabric.
	largeSize = 1 << 20

	// cueTag is for the messages by which tests put ranks in order.
	cueTag = comm.MaxTag - 1

	// moment is long enough for something wrong to happen, most of the time.
	// No test needs anything right to happen within it.
	moment = 10 * time.Millisecond
)

// cue lets a rank that is in awaitCue go on.
func cue(t testing.TB, ctx context.Context, team *comm.Team, dst int) {
	t.Helper()
	require.NoError(t, comm.Send[byte](ctx, team, nil, dst, cueTag))
}

func awaitCue(t testing.TB, ctx context.Context, team *comm.Team, src int) {
	t.Helper()
	_, err := comm.Recv[byte](ctx, team, nil, src, cueTag)
	require.NoError(t, err)
}

// noise returns bytes that depend on the seed and do not repeat.
func noise(size, seed int) []byte {
	buf := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(buf)
	return buf
}

// recvNoise receives a message, which must be noise(size, seed).
func recvNoise(t testing.TB, ctx context.Context, team *comm.Team, src, tag, size, seed int) {
	t.Helper()
	buf := make([]byte, size)
	status, err := comm.Recv(ctx, team, buf, src, tag)
	require.NoError(t, err)
	require.Equal(t, size, status.Bytes)
	require.True(t, bytes.Equal(noise(size, seed), buf), "a message of %d bytes is corrupt", size)
}

func requirePending(t testing.TB, r *comm.Request) {
	t.Helper()
	_, done, err := r.Test()
	require.NoError(t, err)
	require.False(t, done, "the request has completed")
}

func endedContext(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

// interruptible returns a context that ends a moment after a call first asks
// whether it has, so that the call is sure to start.
func interruptible(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	return lateContext{ctx, sync.OnceFunc(func() { time.AfterFunc(moment, cancel) })}
}

type lateContext struct {
	context.Context
	start func()
}

func (c lateContext) Done() <-chan struct{} {
	c.start()
	return c.Context.Done()
}

func (c lateContext) Err() error {
	defer c.start()
	return c.Context.Err()
}

// sharedDirectory returns a temporary directory that the test's ranks share.
func sharedDirectory(t *testing.T) string {
	const variable = "WEFTTEST_DIRECTORY"
	if !proctest.IsRank() {
		t.Setenv(variable, t.TempDir())
	}
	return os.Getenv(variable)
}
