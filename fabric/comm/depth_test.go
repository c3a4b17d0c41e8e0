package comm_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A fabric may change how it keeps its queues when they are long, or when many receives are
// cancelled. Messages must match in MPI's order throughout.
func TestDeepQueuesMatchInOrder(t *testing.T) {
	type receive struct {
		tag     int
		buf     [1]int
		request *comm.Request
	}
	type message struct{ tag, serial int }
	const tags = 6
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		dice := rand.New(rand.NewPCG(1, 2))
		var posted []*receive
		var unmatched []message
		serial := 0
		selects := func(r *receive, m message) bool { return r.tag == m.tag || r.tag == comm.AnyTag }
		check := func(r *receive, m message) {
			status, err := r.request.Wait(ctx)
			require.NoError(t, err)
			require.Equal(t, m, message{status.Tag, r.buf[0]})
		}
		post := func() {
			r := &receive{tag: dice.IntN(tags) - 1} // only AnyTag selects the last tag
			r.request = comm.Irecv(world, r.buf[:], dice.IntN(2)-1, r.tag)
			if i := slices.IndexFunc(unmatched, func(m message) bool { return selects(r, m) }); i >= 0 {
				check(r, unmatched[i])
				unmatched = slices.Delete(unmatched, i, i+1)
			} else {
				posted = append(posted, r)
			}
		}
		send := func() {
			serial++
			m := message{dice.IntN(tags), serial}
			comm.Isend(world, []int{m.serial}, 0, m.tag)
			if i := slices.IndexFunc(posted, func(r *receive) bool { return selects(r, m) }); i >= 0 {
				check(posted[i], m)
				posted = slices.Delete(posted, i, i+1)
			} else {
				unmatched = append(unmatched, m)
			}
		}
		cancel := func() {
			if len(posted) > 0 {
				i := dice.IntN(len(posted))
				require.True(t, posted[i].request.Cancel())
				posted = slices.Delete(posted, i, i+1)
			}
		}
		for range 3 {
			for _, mix := range [][]func(){{post, post, post, send}, {post, post, cancel, cancel, send}, {send, send, send, post}, {send, post}} {
				for range 3000 {
					mix[dice.IntN(len(mix))]()
				}
			}
			for len(unmatched) > 0 {
				post()
			}
		}
		for len(posted) > 0 {
			cancel()
		}
	})
}

func TestDeathFailsDeepQueues(t *testing.T) {
	withDeaths(t, 2, []int{1}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 1 {
			awaitCue(t, ctx, world, 0)
			killThisRank()
		}
		requests := make([]*comm.Request, 2000)
		for i := range requests {
			requests[i] = comm.Irecv[byte](world, nil, []int{1, comm.AnySource}[i%2], []int{0, comm.AnyTag}[i/2%2])
		}
		cue(t, ctx, world, 1)
		for _, r := range requests {
			requireDeathOf(t, 1, secondResult(r.Wait(ctx)))
		}
	})
}

// A receiver that is behind its senders takes some messages straight from the link.
func TestStreamsReachAWildcardInOrder(t *testing.T) {
	count := scaled(20_000)
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, err := world.Split(ctx, 0, -world.Rank())
		require.NoError(t, err)
		buf := make([]int32, 20)
		if team.Rank() > 0 {
			for i := range count {
				buf[0] = int32(i)
				require.NoError(t, comm.Send(ctx, team, buf[:1+i%len(buf)], 0, i%100))
			}
		}
		var next [3]int
		for team.Rank() == 0 && next[1]+next[2] < 2*count {
			status, err := comm.Recv(ctx, team, buf, comm.AnySource, comm.AnyTag)
			require.NoError(t, err)
			i := next[status.Source]
			require.Equal(t, comm.Status{Source: status.Source, Tag: i % 100, Bytes: 4 * (1 + i%len(buf))}, status)
			require.EqualValues(t, i, buf[0])
			next[status.Source]++
		}
		require.NoError(t, team.Destroy(ctx)) // which counts the messages
	})
}

// While a probe waits, a fabric may take the unmatched messages from its library. They must keep
// their order and their modes, and Destroy and Close must still free their senders.
func TestMessagesThatPassAWaitingProbe(t *testing.T) {
	sizes := []int{0, 8, 5000, 100_000, 1 << 20}
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		dup, err := world.Dup(ctx)
		require.NoError(t, err)
		for _, team := range []*comm.Team{dup, world} {
			if team.Rank() == 0 {
				cue(t, ctx, team, 1)
				require.NoError(t, secondResult(comm.Probe(ctx, team, 1, cueTag)))
				awaitCue(t, ctx, team, 1)
				for i, size := range sizes {
					recvNoise(t, ctx, team, comm.AnySource, 1, size, i)
				}
				continue
			}
			awaitCue(t, ctx, team, 0)
			var received []*comm.Request
			for i, size := range sizes {
				received = append(received, comm.Isend(team, noise(size, i), 0, 1, comm.Sync))
				comm.Isend(team, noise(size, i), 0, 2, comm.Sync)
			}
			_, done, _ := received[0].Test()
			require.False(t, done)
			cue(t, ctx, team, 0)
			require.NoError(t, comm.WaitAll(ctx, received...))
		}
		require.NoError(t, dup.Destroy(ctx))
	})
}
