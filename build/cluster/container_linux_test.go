package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
)

func init() { steps["hoard"], steps["peek"] = hoard, peek }

var onLoopback = []string{"WEFT_ADDR=127.0.0.1:7400"}

// The windows outgrow the /dev/shm that Docker gives, and the ranks are killed
// while they hold them.
func TestSmallDevShmIsEnoughAndStaysEmpty(t *testing.T) {
	h, tmp := newHost(t, "node0"), t.TempDir()
	h.run("mount", "-t", "tmpfs", "-o", "size=64m", "none", "/dev/shm")
	j := meet([]*host{h, h}, append([]string{"TMPDIR=" + tmp}, onLoopback...), rank(t, "exchange", "hoard", "pause")...)
	j.await("paused")
	j.await("is with [0 1] and used shm.")
	// Stopped first, neither can react to the other's death.
	for _, sig := range []os.Signal{unix.SIGSTOP, unix.SIGKILL} {
		for _, p := range j {
			require.NoError(t, p.cmd.Process.Signal(sig))
		}
	}
	for _, p := range j {
		p.finish()
	}
	assert.Empty(t, h.run("find", "/dev/shm", tmp, "-mindepth", "1"))
}

// Between user namespaces, as between rootless containers, the kernel refuses a
// copy in the same check as Yama does, whose setting is the whole machine's.
func TestRanksThatMayNotReadEachOther(t *testing.T) {
	h := newHost(t, "node0")
	wrapper := []string{"unshare", "--map-root-user"}
	output := meet([]*host{h, h}, onLoopback, slices.Concat(wrapper, rank(t, "peek", "exchange", "window"))...).succeed()
	assert.Contains(t, output, "reading the next rank: "+unix.EPERM.Error())
	assert.Contains(t, output, "rank 1 is with [0 1] and used shm.")
}

// hoard fills a large window of the next rank's, and keeps it.
func hoard(ctx context.Context, job *comm.Job) error {
	const size = 40 << 20
	world := job.World()
	w, err := comm.NewWindow[byte](ctx, world, size)
	if err != nil {
		return err
	}
	if err := w.Put(ctx, bytes.Repeat([]byte{1}, size), (world.Rank()+1)%world.Size(), 0); err != nil {
		return err
	}
	return w.Fence(ctx)
}

// peek reports how the kernel answers a read of address 0 in the next rank.
func peek(ctx context.Context, job *comm.Job) error {
	world := job.World()
	pids := make([]int, world.Size())
	if err := comm.Allgather(ctx, world, pids, []int{os.Getpid()}); err != nil {
		return err
	}
	_, err := unix.ProcessVMReadv(pids[(world.Rank()+1)%world.Size()],
		[]unix.Iovec{{Base: new(byte), Len: 1}}, []unix.RemoteIovec{{Len: 1}}, 0)
	fmt.Println("reading the next rank:", err)
	return nil
}
