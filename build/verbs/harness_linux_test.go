package verbs

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

const mebibyte = 1 << 20

func needDevice(t *testing.T) {
	if _, err := os.Stat("/dev/infiniband"); err != nil {
		t.Skip("it needs a verbs device: build/verbs/test runs it in a guest that has one")
	}
}

// A pair is one rank's view of a job of two.
type pair struct {
	*testing.T
	job         *comm.Job
	world       *comm.Team
	rank, other int
}

// onPair runs body as a job of two on each fabric, with env added to its environment.
func onPair(t *testing.T, body func(p pair), env ...string) {
	needDevice(t)
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		if !proctest.IsRank() {
			// The ranks descend from this thread, and are held to "ulimit -l" though they are root.
			runtime.LockOSThread()
			require.NoError(t, unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_IPC_LOCK, 0, 0, 0))
			proctest.Run(t, 2, append(env, "WEFT_SHM=0")...)
			return
		}
		job, err := comm.Init(t.Context(), comm.WithFabric(fabric))
		require.NoError(t, err)
		world := job.World()
		body(pair{t, job, world, world.Rank(), 1 - world.Rank()})
		require.NoError(t, job.Close(t.Context()))
	})
}

func (p pair) barrier() { require.NoError(p, comm.Barrier(p.Context(), p.world)) }

// transfer sends buf from rank 0 to rank 1.
func (p pair) transfer(buf []byte) {
	if p.rank == 0 {
		require.NoError(p, comm.Send(p.Context(), p.world, buf, 1, 0))
		return
	}
	_, err := comm.Recv(p.Context(), p.world, buf, 0, 0)
	require.NoError(p, err)
}

// transferChecked is transfer, of a buffer that rank 0 fills with a byte that is not zero.
func (p pair) transferChecked(buf []byte, value byte) {
	if p.rank == 0 {
		fill(buf, value)
	}
	p.transfer(buf)
	p.requireFilled(buf, value)
}

func fill(buf []byte, value byte) {
	buf[0] = value
	for n := 1; n < len(buf); n *= 2 {
		copy(buf[n:], buf[:n])
	}
}

func (p pair) requireFilled(buf []byte, value byte) {
	wrong := len(buf) - bytes.Count(buf, []byte{value})
	require.Zero(p, wrong, "bytes arrived wrong")
}

// deviceCount returns how many registrations the two ranks make while f runs, by the kernel's
// count. The kernel numbers them in order, so a window made before and one made after mark the ends.
func (p pair) deviceCount(f func()) int {
	first, second := p.mark(), p.mark()
	f()
	return p.mark() - second - (second - first)
}

// mark makes a window, and returns the number of the device's latest registration.
func (p pair) mark() (latest int) {
	p.barrier()
	w, err := comm.NewWindow[byte](p.Context(), p.world, 4096)
	require.NoError(p, err)
	out, err := exec.CommandContext(p.Context(), "rdma", "-j", "resource", "show", "mr").Output()
	require.NoError(p, err)
	var regions []struct {
		Number int `json:"mrn"`
	}
	require.NoError(p, json.Unmarshal(out, &regions), "%s", out)
	for _, r := range regions {
		latest = max(latest, r.Number)
	}
	p.barrier()
	require.NoError(p, w.Free(p.Context()))
	return latest
}
