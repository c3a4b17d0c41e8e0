package proctest_test

import (
	"io"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// The rank holds a connection, which closes when the rank dies.
func TestRanksEndWithATestThatIsKilled(t *testing.T) {
	const addressVariable = "WEFTTEST_ADDRESS"
	if proctest.IsRank() {
		conn, err := net.Dial("tcp", os.Getenv(addressVariable))
		require.NoError(t, err)
		_, _ = io.Copy(io.Discard, conn) // until the outer test gives up
		return
	}
	if os.Getenv(addressVariable) != "" {
		proctest.Try(t, 1, proctest.Options{Timeout: time.Hour})
		return
	}

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close() //nolint:errcheck // nothing was written
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(child.Environ(), addressVariable+"="+listener.Addr().String(), "WEFTTEST_WEFT="+proctest.Weft(t))
	require.NoError(t, child.Start())
	deadline := time.Now().Add(2 * time.Minute)
	require.NoError(t, listener.SetDeadline(deadline))
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer conn.Close()

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	require.NoError(t, conn.SetDeadline(deadline))
	_, err = conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}
