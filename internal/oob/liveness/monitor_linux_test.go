package liveness_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/oob/liveness"
)

const jobSize, secret = 8, "the secret of the job under test"

func TestMain(m *testing.M) {
	if os.Getenv("WEFTTEST_LIVENESS_PEER") != "" {
		s, err := liveness.Listen(1, jobSize, []byte(secret), func(int, liveness.Reason) {})
		if err != nil || json.NewEncoder(os.Stdout).Encode(s.Address()) != nil {
			os.Exit(1)
		}
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	goleak.VerifyTestMain(m)
}

type report struct {
	peer   int
	reason liveness.Reason
}

func listen(t *testing.T, rank int) (*liveness.Monitor, chan report) {
	reports := make(chan report, jobSize)
	s, err := liveness.Listen(rank, jobSize, []byte(secret), func(peer int, reason liveness.Reason) { reports <- report{peer, reason} })
	require.NoError(t, err)
	t.Cleanup(func() { s.Close(always(liveness.Finished)) })
	return s, reports
}

func always(p liveness.Reason) func(int) liveness.Reason {
	return func(int) liveness.Reason { return p }
}

func TestTheReasonReachesAPeerThatDidNotWatch(t *testing.T) {
	for reason := liveness.Quit; reason <= liveness.Finished; reason++ {
		a, _ := listen(t, 7)
		b, reports := listen(t, 0)
		require.NoError(t, a.Watch(t.Context(), 0, b.Address()))
		a.Close(always(reason))
		assert.Equal(t, report{7, reason}, <-reports)
	}
}

func TestTheReasonReachesADialer(t *testing.T) {
	for range 50 {
		a, reports := listen(t, 0)
		b, _ := listen(t, 1)
		watched := make(chan error)
		go func() { watched <- a.Watch(t.Context(), 1, b.Address()) }()
		runtime.Gosched()
		b.Close(always(liveness.Finished))
		if <-watched == nil { // otherwise it was too late
			require.Equal(t, report{1, liveness.Finished}, <-reports)
		}
		require.Empty(t, reports)
	}
}

func TestMessages(t *testing.T) {
	a, _ := listen(t, 0)
	b, gone := listen(t, 1)
	messages := make(chan string, 1)
	for _, s := range []*liveness.Monitor{a, b} {
		s.OnMessage(func(peer int, message []byte) { messages <- fmt.Sprintf("%d: %s", peer, message) })
	}
	require.NoError(t, a.Watch(t.Context(), 1, b.Address()))
	assert.Equal(t, []int{0}, b.Peers())
	b.Send(0, []byte("brief"))
	assert.Equal(t, "1: brief", <-messages)
	long := strings.Repeat("x", 1<<20)
	a.Send(1, []byte(long))
	assert.Equal(t, "0: "+long, <-messages)

	a.Send(1, []byte(long+"x"))
	assert.Equal(t, report{0, liveness.Died}, <-gone)
	assert.Empty(t, b.Peers())
}

func TestAPeerIsReportedOnce(t *testing.T) {
	a, _ := listen(t, 0)
	b, reports := listen(t, 1)
	require.NoError(t, a.Watch(t.Context(), 1, b.Address()))
	require.NoError(t, b.Watch(t.Context(), 0, a.Address()))
	a.Close(always(liveness.Quit))
	assert.True(t, (<-reports).reason.Failed())
	b.Close(always(liveness.Quit))
	assert.Empty(t, reports)
}

func TestKilledProcess(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "WEFTTEST_LIVENESS_PEER=1")
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var address liveness.Address
	require.NoError(t, json.NewDecoder(out).Decode(&address))

	s, reports := listen(t, 0)
	require.NoError(t, s.Watch(t.Context(), 1, address))
	require.NoError(t, cmd.Process.Kill())
	assert.Equal(t, report{1, liveness.Died}, <-reports)
	require.Error(t, cmd.Wait())

	late, _ := listen(t, 2)
	assert.Error(t, late.Watch(t.Context(), 1, address))
}

func TestAnotherHostIsNotDialled(t *testing.T) {
	s, _ := listen(t, 0)
	assert.NoError(t, s.Watch(t.Context(), 1, liveness.Address{Host: "elsewhere"}))
}

func TestUnauthenticatedConnectionsAreDropped(t *testing.T) {
	s, reports := listen(t, 0)
	silent, err := net.Dial("unix", s.Address().Socket)
	require.NoError(t, err)
	defer silent.Close()
	junk, err := net.Dial("unix", s.Address().Socket)
	require.NoError(t, err)
	defer junk.Close()
	_, err = io.WriteString(junk, strings.Repeat("\x00", 64))
	require.NoError(t, err)
	_, err = junk.Read(make([]byte, 1))
	require.Error(t, err)
	s.Close(always(liveness.Finished))
	assert.Empty(t, reports)
}

// A rank that is stopped accepts nothing, so its backlog fills if enough peers dial it.
func TestAFullBacklogIsWaitedOut(t *testing.T) {
	t.Setenv("WEFT_CONNECT_TIMEOUT", "50ms")
	m, _ := listen(t, 0)
	stopped := liveness.Address{Host: m.Address().Host, Socket: m.Address().Socket + "-stopped"}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(fd)
	require.NoError(t, unix.Bind(fd, &unix.SockaddrUnix{Name: stopped.Socket}))
	require.NoError(t, unix.Listen(fd, 0))
	first, err := net.Dial("unix", stopped.Socket)
	require.NoError(t, err)
	defer first.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	require.Equal(t, context.DeadlineExceeded, m.Watch(ctx, 1, stopped))
	require.Zero(t, m.Suspects())
}
