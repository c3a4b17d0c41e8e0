package verbs

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// UCX's ud transport has the peer's process acknowledge, and by default waits 30 s for that.
func TestStoppedPeerIsWaitedFor(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes 40 s")
	}
	onPair(t, func(p pair) {
		pid, err := comm.BcastValue(p.Context(), p.world, os.Getpid(), 1)
		require.NoError(p, err)
		if p.rank == 0 {
			require.NoError(p, syscall.Kill(pid, syscall.SIGSTOP))
			time.AfterFunc(40*time.Second, func() { _ = syscall.Kill(pid, syscall.SIGCONT) }) // or else the job hangs
		}
		p.transferChecked(make([]byte, mebibyte), 7)
	}, "UCX_TLS=ud,self")
}
