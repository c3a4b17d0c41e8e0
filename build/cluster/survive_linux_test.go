package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// survive kills rank 0 as soon as it has joined. Once the others know, each exchanges with every
// other, to most of which it has never talked.
func survive(ctx context.Context, job *comm.Job) error {
	world := job.World()
	me, n := world.Rank(), world.Size()
	if me == 0 {
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	if _, err := comm.Recv(ctx, world, []byte{}, 0, 0); !errors.Is(err, comm.ErrPeerFailed) {
		return errors.Join(errors.New("rank 0 has not failed"), err)
	}
	if os.Getenv("SLURM_JOB_ID") != "" {
		time.Sleep(2 * time.Second) // Slurm's PMIx server ends a step a second after a death
	}
	var requests []*comm.Request
	for peer := 1; peer < n; peer++ {
		requests = append(requests, comm.Isend(world, []int{me}, peer, 0), comm.Irecv(world, []int{0}, peer, 0))
	}
	if err := comm.WaitAll(ctx, requests...); err != nil {
		return err
	}
	fmt.Printf("rank %d is one of %d survivors.\n", me, n-1)
	return nil
}

// assertSurvived checks the output of a job of n that has run survive.
func assertSurvived(t *testing.T, output string, n int) {
	t.Helper()
	for rank := 1; rank < n; rank++ {
		assert.Contains(t, output, fmt.Sprintf("rank %d is one of %d survivors.", rank, n-1))
	}
	assert.NotContains(t, output, "weft: rank", "a survivor has failed")
}

var keepingGoing = []string{"WEFT_KEEP_GOING=1"}

func TestSurvivorsWithNoLauncher(t *testing.T) {
	hosts := newCluster(t, 3)
	for _, fabric := range []string{"fallback", "tcp"} {
		j := meet(twice(hosts), slices.Concat(keepingGoing, []string{"WEFT_FABRIC=" + fabric}), underMain(t, "survive")...)
		assertSurvived(t, j[1:].succeed(), 6)
	}
}

func TestSurvivorsUnderHydra(t *testing.T) {
	hydra, hosts := proctest.Need(t, "mpiexec.hydra"), newCluster(t, 3)
	command := []string{hydra, "-disable-auto-cleanup", "-launcher", "rsh", "-launcher-exec", remoteShell(t, hosts),
		"-iface", "eth0", "-hosts", "node0:2,node1:2,node2:2", "-n", "6", "sh", "-c", `trap : USR1; "$@"; exit`, "sh"}
	p := hosts[0].start(nil, append(command, underMain(t, "survive")...)...)
	assert.NotZero(t, p.finish())
	assertSurvived(t, p.String(), 6)

	p = hosts[0].start(nil, append(command, rank(t, "abort")...)...)
	assert.NotZero(t, p.finish())
	assert.NotContains(t, p.String(), "outlived")
}

// testSurvivorsUnderSlurm is a part of TestSlurm, whose Slurm env names.
func testSurvivorsUnderSlurm(t *testing.T, h *host, env []string) {
	for plugin, settings := range map[string][]string{"pmi2": nil, "pmix": slices.Concat(meeting, keepingGoing)} {
		command := []string{"srun", "--overcommit", "-n", "6", "--mpi=" + plugin, "--kill-on-bad-exit=0", "--no-kill", "--wait=0"}
		p := h.start(slices.Concat(env, settings), append(command, underMain(t, "survive")...)...)
		assert.Equal(t, 128+int(syscall.SIGKILL), p.finish())
		assertSurvived(t, p.String(), 6)
	}
}
