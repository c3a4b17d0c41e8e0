package comm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

func requireDeathOf(t testing.TB, jobRank int, err error) {
	t.Helper()
	var death *comm.PeerError
	require.ErrorAs(t, err, &death)
	require.ErrorIs(t, err, comm.ErrPeerFailed)
	require.Equal(t, jobRank, death.Rank, "%v", err)
}

func killThisRank() {
	self, _ := os.FindProcess(os.Getpid()) // it cannot fail for this process
	_ = self.Kill()
	select {}
}

// withDeaths runs a job of processes that keeps going, in which the victims call
// killThisRank and the others must pass. These leave together, since to a rank
// that still needs it, one that has left has failed too.
func withDeaths(t *testing.T, n int, victims []int, b body) {
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		dir := sharedDirectory(t)
		if !proctest.IsRank() {
			r := proctest.Try(t, n, proctest.Options{KeepGoing: true})
			require.NotZero(t, r.Status)
			require.Equal(t, n-len(victims), strings.Count(r.Stdout, "] PASS\n"), r)
			return
		}
		ctx, job := t.Context(), joinJob(t, fabric)
		b(t, ctx, job.World())
		require.NoError(t, os.WriteFile(filepath.Join(dir, strconv.Itoa(job.World().Rank())), nil, 0o600))
		for done := []os.DirEntry(nil); len(done) < n-len(victims); time.Sleep(time.Millisecond) {
			var err error
			done, err = os.ReadDir(dir)
			require.NoError(t, err)
		}
		require.ErrorIs(t, job.Close(ctx), comm.ErrPeerFailed)
		require.NoError(t, job.Close(ctx))
	})
}

func TestDeathFailsWhatNeedsTheRank(t *testing.T) {
	withDeaths(t, 4, []int{3}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		reversed, err := world.Split(ctx, 0, -world.Rank())
		require.NoError(t, err)
		living, err := world.Split(ctx, world.Rank()/3, 0)
		require.NoError(t, err)
		if world.Rank() == 3 {
			for rank := range 3 {
				require.NoError(t, comm.Send(ctx, world, noise(8, 0), rank, 1, comm.Buffered))
				require.NoError(t, comm.Send(ctx, world, noise(8, 1), rank, 1, comm.Buffered))
				comm.Isend(world, noise(largeSize, 0), rank, 2)
				cue(t, ctx, world, rank)
			}
			for rank := range 3 {
				awaitCue(t, ctx, world, rank)
			}
			killThisRank()
		}
		awaitCue(t, ctx, world, 3)
		claimed, err := comm.Mprobe(ctx, world, 3, 2)
		require.NoError(t, err)
		pending := []*comm.Request{
			comm.Irecv(world, []int{0}, 3, 0),
			comm.Irecv(world, []int{0}, comm.AnySource, 0),
			comm.Irecv(reversed, []int{0}, 0, 0),
			comm.Isend(world, make([]byte, largeSize), 3, 0, comm.Sync),
		}
		unaffected := comm.Irecv(living, []int{0}, comm.AnySource, 0)
		require.NoError(t, comm.Barrier(ctx, living))
		cue(t, ctx, world, 3)

		requireDeathOf(t, 3, secondResult(comm.Probe(ctx, world, comm.AnySource, 0)))
		for _, r := range pending {
			requireDeathOf(t, 3, comm.WaitAll(ctx, r))
		}
		for _, p := range pointToPoints {
			requireDeathOf(t, 3, p.call(ctx, world, 3, 0))
			requireDeathOf(t, 3, p.call(ctx, reversed, 0, 0))
			if p.verb != "send" {
				requireDeathOf(t, 3, p.call(ctx, world, comm.AnySource, 0))
			}
		}
		if err := comm.Barrier(ctx, world); !errors.Is(err, comm.ErrTeamBroken) {
			requireDeathOf(t, 3, err)
		}
		require.NoError(t, ctx.Err())

		// What it had delivered is there, and what it had only offered may be.
		recvNoise(t, ctx, world, 3, 1, 8, 0)
		recvNoise(t, ctx, world, comm.AnySource, 1, 8, 1)
		buf := make([]byte, largeSize)
		if _, err := comm.Mrecv(ctx, claimed, buf); err != nil {
			requireDeathOf(t, 3, err)
		} else {
			require.True(t, bytes.Equal(noise(largeSize, 0), buf))
		}

		require.NoError(t, comm.Send(ctx, living, []int{1}, (living.Rank()+1)%3, 0))
		require.NoError(t, comm.WaitAll(ctx, unaffected))
		_, err = comm.Sendrecv(ctx, world, []int{1}, (world.Rank()+1)%3, 5, []int{0}, (world.Rank()+2)%3, 5)
		require.NoError(t, err)
		require.NoError(t, comm.Barrier(ctx, living))
	})
}

func TestRanksThatNeverTalkedToTheDead(t *testing.T) {
	victims := []int{2, 3}
	withDeaths(t, 7, victims, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if slices.Contains(victims, world.Rank()) {
			killThisRank()
		}
		require.ErrorIs(t, secondResult(comm.Recv[byte](ctx, world, nil, comm.AnySource, 0)), comm.ErrPeerFailed)
		for _, victim := range victims {
			requireDeathOf(t, victim, secondResult(comm.Probe(ctx, world, victim, 0)))
			requireDeathOf(t, victim, secondResult(comm.Recv[byte](ctx, world, nil, victim, 0)))
		}
	})
}

func TestDeathInTheMiddleOfTransfers(t *testing.T) {
	withDeaths(t, 2, []int{1}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		peer := 1 - world.Rank()
		out, in := noise(4*largeSize, 0), make([]byte, 4*largeSize)
		for round := 0; ; round++ {
			if round == 1 && world.Rank() == 1 {
				time.AfterFunc(moment, killThisRank)
			}
			clear(in)
			if _, err := comm.Sendrecv(ctx, world, out, peer, 0, in, peer, 0); err != nil {
				requireDeathOf(t, 1, err)
				return
			}
			require.True(t, bytes.Equal(out, in))
		}
	})
}

// A manager that outlives a worker tells the others to stop, and returns. Its
// Close then waits for nobody, which must not cost them the message.
func TestSurvivorsFinishUnderMain(t *testing.T) {
	const ranks = 6
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		if !proctest.IsRank() {
			r := proctest.Try(t, ranks, proctest.Options{KeepGoing: true})
			require.NotZero(t, r.Status)
			require.Equal(t, ranks-2, strings.Count(r.Stdout, "told to stop"), r)
			require.NotContains(t, r.Stderr, "] weft:")
			return
		}
		comm.Main(func(ctx context.Context, world *comm.Team) error {
			switch world.Rank() {
			case 0:
				requireDeathOf(t, 1, secondResult(comm.Probe(ctx, world, 1, 0)))
				for worker := 2; worker < ranks; worker++ {
					require.NoError(t, comm.SendValue(ctx, world, "stop", worker, 0))
				}
			case 1:
				killThisRank()
			default:
				order, _, err := comm.RecvValue[string](ctx, world, 0, 0)
				require.NoError(t, err)
				fmt.Println("told to", order)
			}
			return nil
		}, comm.WithFabric(fabric))
	})
}
