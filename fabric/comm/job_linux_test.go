package comm_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fallback"
	"github.com/weft-hpc/weft/internal/proctest"
)

// A pmiTap relays a rank's PMI connection, and counts the requests.
type pmiTap struct{ fences, gets atomic.Int32 }

// tapPMI puts a tap between this rank and "weft run". It must come before Init.
func tapPMI(t *testing.T) *pmiTap {
	inherited, err := strconv.Atoi(os.Getenv("PMI_FD"))
	require.NoError(t, err)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	t.Setenv("PMI_FD", strconv.Itoa(pair[0]))
	launcher, rank := takeSocket(t, inherited), takeSocket(t, pair[1])

	tap := new(pmiTap)
	go io.Copy(rank, launcher) //nolint:errcheck // it ends when launcher is closed
	go func() {
		defer launcher.Close()
		for requests := bufio.NewScanner(rank); requests.Scan(); {
			tap.count(requests.Text())
			fmt.Fprintln(launcher, requests.Text())
		}
	}()
	return tap
}

func takeSocket(t *testing.T, fd int) net.Conn {
	file := os.NewFile(uintptr(fd), "PMI")
	defer file.Close()
	conn, err := net.FileConn(file)
	require.NoError(t, err)
	return conn
}

func (tap *pmiTap) count(request string) {
	command, _, _ := strings.Cut(request, " ")
	switch command {
	case "cmd=barrier_in":
		tap.fences.Add(1)
	case "cmd=get":
		tap.gets.Add(1)
	}
}

func TestInitMakesTwoFences(t *testing.T) {
	const n = 16
	names := processFabrics()
	if os.Getenv("WEFTTEST_FABRICS") == "" {
		names = append(names, "fallback")
	}
	eachFabric(t, names, func(t *testing.T, name string) {
		if !proctest.IsRank() {
			proctest.Run(t, n)
			return
		}
		tap := tapPMI(t)
		job := joinJob(t, name)
		assert.EqualValues(t, 2, tap.fences.Load())
		if name != "mxm" { // which connects every pair of ranks as it opens
			assert.Less(t, int(tap.gets.Load()), n, "the rank has read from every other")
		}
		require.NoError(t, job.Close(t.Context()))
	})
}

// A wrappedBootstrap has no method but those of the interface.
type wrappedBootstrap struct{ fabric.Bootstrap }

func TestInitMakesTwoFencesIfSomeRanksWrapTheBootstrap(t *testing.T) {
	if !proctest.IsRank() {
		proctest.Run(t, 3)
		return
	}
	tap := tapPMI(t)
	job := joinJob(t, "tcp", comm.WithOpener(func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		if cfg.Rank == 1 {
			cfg.Bootstrap = wrappedBootstrap{cfg.Bootstrap}
		}
		return fallback.Open(ctx, cfg)
	}))
	assert.EqualValues(t, 2, tap.fences.Load())
	require.NoError(t, job.Close(t.Context()))
}
