package shm

import (
	"context"
	"net"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/engine/link"
)

// A cancellingHost ends the context of an Adopt as soon as that has handed over its
// connection, as a rank does that closes before the adopting goroutine runs again.
type cancellingHost struct {
	link.Host
	cancel context.CancelFunc
	posted func()
}

func (h *cancellingHost) Post(f func()) {
	h.posted = f
	h.cancel()
}

func socketPair(t *testing.T) (pair [2]net.Conn) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "socket")
		pair[i], err = net.FileConn(file)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
	return pair
}

func TestAnAdoptedConnectionOutlivesTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sockets := socketPair(t)
		var adopting sync.WaitGroup
		for rank, socket := range sockets {
			ctx, cancel := context.WithCancel(t.Context())
			host := &cancellingHost{cancel: cancel}
			l, err := New(host, Config{})
			require.NoError(t, err)
			t.Cleanup(func() {
				assert.NoError(t, l.Close())
				host.posted() // which frees the connection, since the link has closed
			})
			adopting.Go(func() { assert.NoError(t, l.Adopt(ctx, 1-rank, socket, time.Minute)) })
		}
		adopting.Wait()
		synctest.Wait()
		for _, socket := range sockets {
			_, err := socket.Write(wakeByte)
			require.NoError(t, err)
		}
	})
}
