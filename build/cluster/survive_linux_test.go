package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
)

// survive kills rank 0 as soon as it has joined. Once the others know, each exchanges with every
// other, to most of which it has never talked, and they regroup.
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
	return regroup(ctx, job)
}

// regroup shrinks the world until a collective works on it.
func regroup(ctx context.Context, job *comm.Job) (err error) {
	for team, agreed := job.World(), false; !agreed; {
		team, err = team.Shrink(ctx)
		if err != nil {
			return err
		}
		count := []int{1}
		if err := comm.Allreduce(ctx, team, count, count, comm.Sum); err != nil {
			team.Revoke()
			count[0] = 0
		}
		agreed, err = team.Agree(ctx, count[0] > 0)
		if err != nil {
			return err
		}
		if agreed {
			fmt.Printf("rank %d is one of %d survivors.\n", job.World().Rank(), count[0])
		}
	}
	return nil
}

// outlast regroups once its input has ended.
func outlast(ctx context.Context, job *comm.Job) error {
	if err := pause(ctx, job); err != nil {
		return err
	}
	return regroup(ctx, job)
}

// beAbandoner does what a fabric does that closes with the launcher's barrier, if rank 0 dies just
// before that: it gives up on the barrier, and leaves the job.
func beAbandoner() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience/4)
	defer cancel()
	session, err := bootstrap.Open(ctx)
	if err != nil {
		return err
	}
	id := session.Identity()
	if id.Rank == 0 {
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if session.Barrier(brief) == nil {
		return errors.New("a barrier has completed without rank 0")
	}
	if err := session.Close(ctx); err != nil {
		return err
	}
	fmt.Printf("rank %d is one of %d survivors.\n", id.Rank, id.Size-1)
	return nil
}

// assertSurvived checks the output of a job of n that has lost rank 0.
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

// Rank 0's host falls silent, so no connection is closed.
func TestSurvivorsOfALostHost(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for several timeouts")
	}
	hosts := newCluster(t, 3)
	j := meet(twice(hosts), slices.Concat(keepingGoing, impatient, []string{"WEFT_CONNECT_TIMEOUT=3s"}), underMain(t, "outlast")...)
	j.await("paused")
	hosts[0].ip("link set eth0 down")
	output := j[2:].succeed()
	assert.Equal(t, 4, strings.Count(output, "is one of 4 survivors."), output)
	assert.Equal(t, 2, strings.Count(j[:2].succeed(), "is one of 2 survivors."))
}

func TestSurvivorsUnderHydra(t *testing.T) {
	hydra, hosts := proctest.Need(t, "mpiexec.hydra"), newCluster(t, 3)
	command := []string{hydra, "-disable-auto-cleanup", "-launcher", "rsh", "-launcher-exec", remoteShell(t, hosts),
		"-iface", "eth0", "-hosts", "node0:2,node1:2,node2:2", "-n", "6", "sh", "-c", `trap : USR1; "$@"; exit`, "sh"}
	for _, program := range [][]string{underMain(t, "survive"), {rank(t)[0], asAbandoner}} {
		p := hosts[0].start(nil, slices.Concat(command, program)...)
		assert.NotZero(t, p.finish())
		assertSurvived(t, p.String(), 6)
	}

	p := hosts[0].start(nil, append(command, rank(t, "abort")...)...)
	assert.NotZero(t, p.finish())
	assert.NotContains(t, p.String(), "outlived")
}

// testSurvivorsUnderSlurm is a part of TestSlurm, whose Slurm env names.
func testSurvivorsUnderSlurm(t *testing.T, h *host, env []string) {
	test := func(plugin string, settings []string, program ...string) {
		command := []string{"srun", "--overcommit", "-n", "6", "--mpi=" + plugin, "--kill-on-bad-exit=0", "--no-kill", "--wait=0"}
		p := h.start(slices.Concat(env, settings), append(command, program...)...)
		assert.Equal(t, 128+int(syscall.SIGKILL), p.finish())
		assertSurvived(t, p.String(), 6)
	}
	test("pmi2", nil, underMain(t, "survive")...)
	test("pmi2", nil, rank(t)[0], asAbandoner)
	test("pmix", slices.Concat(meeting, keepingGoing), underMain(t, "survive")...)
}
