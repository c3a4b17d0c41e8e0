package stress

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// TestStoppedRankIsNotDead stops a rank in the middle of the workload, as a debugger
// does. At full size that lasts for twice the timeout. The same between hosts is in
// build/cluster.
func TestStoppedRankIsNotDead(t *testing.T) {
	pause := time.Duration(sized(100, 300, 6000)) * time.Millisecond
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		if !proctest.IsRank() {
			proctest.Run(t, 3, "WEFT_PEER_TIMEOUT=3s")
			return
		}
		ctx, job := t.Context(), join(t, fabric)
		w := newWorkload(ctx, job.World(), 1, nobody)
		pid, err := comm.BcastValue(ctx, job.World(), os.Getpid(), 1)
		require.NoError(t, err)
		if job.World().Rank() == 0 {
			require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
			time.AfterFunc(pause, func() { require.NoError(exitOnFailure{}, syscall.Kill(pid, syscall.SIGCONT)) })
		}
		for range steps {
			w.next()
		}
		require.NoError(t, job.Close(ctx))
	})
}
