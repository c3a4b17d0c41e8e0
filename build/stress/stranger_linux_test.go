package stress

import (
	"net"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// TestStrangers has rank 0 make a thousand connections to its own port, and keep
// them open. Rank 2 has still to connect to it then.
func TestStrangers(t *testing.T) {
	eachPureGoFabric(t, func(t *testing.T, fabric string) {
		notes := openBoard(t)
		if !proctest.IsRank() {
			r := proctest.Try(t, 4, proctest.Options{})
			require.Zero(t, r.Status, r)
			require.Empty(t, r.Stderr)
			return
		}
		ctx, job := t.Context(), join(t, fabric)
		world := job.World()
		if world.Rank() == 0 {
			port := ownListener(t)
			for i := range 1000 {
				c, err := net.Dial(port.Network(), port.String())
				for ; os.IsTimeout(err); c, err = net.Dial(port.Network(), port.String()) { // a full backlog
				}
				require.NoError(t, err)
				defer c.Close()
				_, _ = c.Write([][]byte{nil, []byte("WEFT"), noise(100, i)}[i%3]) // it may have been dropped
			}
			notes.write(t, "besieged", 0)
		}
		notes.await("besieged", 0)
		if world.Rank() == 2 {
			require.NoError(t, comm.Send[byte](ctx, world, nil, 0, comm.MaxTag-1, comm.Sync))
		} else if world.Rank() == 0 {
			_, err := comm.Recv[byte](ctx, world, nil, 2, comm.MaxTag-1)
			require.NoError(t, err)
		}
		for w := newWorkload(ctx, world, 1, nobody); w.step < len(steps); {
			w.next()
		}
		require.NoError(t, job.Close(ctx))
	})
}

// ownListener returns the one address at which this process listens.
func ownListener(t *testing.T) net.Addr {
	descriptors, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	var found []net.Addr
	for _, entry := range descriptors {
		fd, err := strconv.Atoi(entry.Name())
		require.NoError(t, err)
		if listens, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); err != nil || listens == 0 {
			continue
		}
		name, err := syscall.Getsockname(fd)
		require.NoError(t, err)
		switch name := name.(type) {
		case *syscall.SockaddrUnix:
			found = append(found, &net.UnixAddr{Net: "unix", Name: name.Name})
		case *syscall.SockaddrInet4:
			found = append(found, &net.TCPAddr{IP: name.Addr[:], Port: name.Port})
		}
	}
	require.Len(t, found, 1)
	return found[0]
}
