package liveness_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/internal/oob/liveness"
)

const jobSize = 8

func TestMain(m *testing.M) {
	if os.Getenv("WEFTTEST_LIFELINE_PEER") != "" {
		s, err := liveness.Listen(1, jobSize, func(int, liveness.Reason) {})
		if err != nil || json.NewEncoder(os.Stdout).Encode(s.Address()) != nil {
			os.Exit(1)
		}
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	goleak.VerifyTestMain(m)
}

type news struct {
	peer int
	how  liveness.Reason
}

func listen(t *testing.T, rank int) (*liveness.Monitor, chan news) {
	heard := make(chan news, jobSize)
	s, err := liveness.Listen(rank, jobSize, func(peer int, how liveness.Reason) { heard <- news{peer, how} })
	require.NoError(t, err)
	t.Cleanup(func() { s.Close(always(liveness.Finished)) })
	return s, heard
}

func always(p liveness.Reason) func(int) liveness.Reason {
	return func(int) liveness.Reason { return p }
}

func TestPartingReachesAPeerThatDidNotWatch(t *testing.T) {
	for how := liveness.Quit; how <= liveness.Finished; how++ {
		a, _ := listen(t, 7)
		b, heard := listen(t, 0)
		require.NoError(t, a.Watch(t.Context(), 0, b.Address()))
		a.Close(always(how))
		assert.Equal(t, news{7, how}, <-heard)
	}
}

func TestPartingReachesACaller(t *testing.T) {
	for range 50 {
		a, heard := listen(t, 0)
		b, _ := listen(t, 1)
		watched := make(chan error)
		go func() { watched <- a.Watch(t.Context(), 1, b.Address()) }()
		runtime.Gosched()
		b.Close(always(liveness.Finished))
		if <-watched == nil { // otherwise it was too late
			require.Equal(t, news{1, liveness.Finished}, <-heard)
		}
		require.Empty(t, heard)
	}
}

func TestNotes(t *testing.T) {
	a, _ := listen(t, 0)
	b, gone := listen(t, 1)
	notes := make(chan string, 1)
	for _, s := range []*liveness.Monitor{a, b} {
		s.OnMessage(func(peer int, note []byte) { notes <- fmt.Sprintf("%d: %s", peer, note) })
	}
	require.NoError(t, a.Watch(t.Context(), 1, b.Address()))
	assert.Equal(t, []int{0}, b.Peers())
	b.Send(0, []byte("brief"))
	assert.Equal(t, "1: brief", <-notes)
	long := strings.Repeat("x", 1<<20)
	a.Send(1, []byte(long))
	assert.Equal(t, "0: "+long, <-notes)

	a.Send(1, []byte(long+"x"))
	assert.Equal(t, news{0, liveness.Died}, <-gone)
	assert.Empty(t, b.Peers())
}

func TestAPeerIsReportedOnce(t *testing.T) {
	a, _ := listen(t, 0)
	b, heard := listen(t, 1)
	require.NoError(t, a.Watch(t.Context(), 1, b.Address()))
	require.NoError(t, b.Watch(t.Context(), 0, a.Address()))
	a.Close(always(liveness.Quit))
	assert.True(t, (<-heard).how.Failed())
	b.Close(always(liveness.Quit))
	assert.Empty(t, heard)
}

func TestKilledProcess(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "WEFTTEST_LIFELINE_PEER=1")
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var address liveness.Address
	require.NoError(t, json.NewDecoder(out).Decode(&address))

	s, heard := listen(t, 0)
	require.NoError(t, s.Watch(t.Context(), 1, address))
	require.NoError(t, cmd.Process.Kill())
	assert.Equal(t, news{1, liveness.Died}, <-heard)
	require.Error(t, cmd.Wait())

	late, _ := listen(t, 2)
	assert.Error(t, late.Watch(t.Context(), 1, address))
}

func TestAnotherHostIsNotCalled(t *testing.T) {
	s, _ := listen(t, 0)
	assert.NoError(t, s.Watch(t.Context(), 1, liveness.Address{Host: "elsewhere"}))
}

func TestStrangersAreDropped(t *testing.T) {
	s, heard := listen(t, 0)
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
	assert.Empty(t, heard)
}
