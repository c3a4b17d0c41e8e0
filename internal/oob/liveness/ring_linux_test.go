package liveness_test

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/oob/liveness"
)

// A job is Monitors that have joined, and all watch each other.
type job struct {
	monitors []*liveness.Monitor
	reports  []chan report
}

func newJob(t *testing.T, size int) job {
	t.Setenv("WEFT_PEER_TIMEOUT", "3s")
	var j job
	for rank := range size {
		reports := make(chan report, size)
		m, err := liveness.Listen(rank, size, []byte(secret), func(peer int, reason liveness.Reason) { reports <- report{peer, reason} })
		require.NoError(t, err)
		t.Cleanup(func() { m.Close(always(liveness.Finished)) })
		j.monitors, j.reports = append(j.monitors, m), append(j.reports, reports)
	}
	for _, m := range j.monitors {
		require.NoError(t, m.Join(t.Context(), j.lookUp))
	}
	for _, m := range j.monitors {
		for rank, peer := range j.monitors {
			require.NoError(t, m.Watch(t.Context(), rank, peer.Address()))
		}
	}
	j.requireOnlyNeighbours(t)
	return j
}

func (j job) lookUp(_ context.Context, rank int) (liveness.Address, error) {
	return j.monitors[rank].Address(), nil
}

func (j job) requireOnlyNeighbours(t *testing.T) {
	want := 2 * bits.Len(uint(len(j.monitors)-1))
	for _, m := range j.monitors {
		require.Eventually(t, func() bool { return m.Connections() == want }, time.Minute, time.Millisecond)
	}
}

// take returns a rank's next n reports.
func (j job) take(t *testing.T, rank, n int) (reports []report) {
	for range n {
		select {
		case r := <-j.reports[rank]:
			reports = append(reports, r)
		case <-time.After(time.Minute):
			require.Fail(t, "a report is missing", "rank %d has only %v", rank, reports)
		}
	}
	return reports
}

func TestMessagesLeaveNoConnection(t *testing.T) {
	const size = 16
	j := newJob(t, size)
	var received sync.WaitGroup
	received.Add(size * (size - 1))
	for rank, m := range j.monitors {
		m.OnMessage(func(peer int, message []byte) {
			assert.Equal(t, fmt.Sprint(peer, rank), string(message))
			received.Done()
		})
	}
	for rank, m := range j.monitors {
		for _, peer := range m.Peers() {
			m.Send(peer, fmt.Append(nil, rank, peer))
		}
	}
	received.Wait()
	j.requireOnlyNeighbours(t)
}

// Any set of ranks closes at once, which may leave a survivor with no neighbour.
func TestSurvivorsLearnOfExactlyThoseThatGo(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			size := 2 + rng.IntN(23)
			j, order := newJob(t, size), rng.Perm(size)
			survivors := order[:1+rng.IntN(min(size-1, 4))]
			var want []report
			var closing sync.WaitGroup
			for _, rank := range order[len(survivors):] {
				reason := liveness.Quit + liveness.Reason(rng.IntN(3))
				want = append(want, report{rank, reason})
				closing.Go(func() { j.monitors[rank].Close(always(reason)) })
			}
			closing.Wait()
			for _, rank := range survivors {
				got := j.take(t, rank, len(want))
				for i := range got {
					if got[i].reason == liveness.Died { // the notice of a Quit may be lost
						got[i].reason = liveness.Quit
					}
				}
				require.ElementsMatch(t, want, got)
				require.Len(t, j.monitors[rank].Peers(), len(survivors)-1)
			}
		})
	}
}

// Ranks 0 and 5 of 16 are not neighbours.
func TestNewsPassesRanksThatAreStopped(t *testing.T) {
	j := newJob(t, 16)
	func() {
		for rank, m := range j.monitors {
			if rank != 0 && rank != 5 {
				defer m.Freeze()()
			}
		}
		j.monitors[5].Close(always(liveness.Quit))
		require.Equal(t, 5, j.take(t, 0, 1)[0].peer)
	}()
	for rank, m := range j.monitors {
		if rank != 0 && rank != 5 {
			require.Equal(t, 5, j.take(t, rank, 1)[0].peer)
			require.Len(t, m.Peers(), 14)
		}
	}
}

func TestConnectionsPastStoppedRanksEndWhenTheyResume(t *testing.T) {
	j := newJob(t, 16)
	func() {
		for _, m := range j.monitors[1:4] {
			defer m.Freeze()()
		}
		require.Eventually(t, func() bool { return j.monitors[0].Connections() > 8 }, time.Minute, time.Millisecond)
		require.Empty(t, j.reports[0])
	}()
	j.requireOnlyNeighbours(t)
}

func TestABrokenPathPartsOnlyItsTwoEnds(t *testing.T) {
	const size = 16
	j := newJob(t, size)
	j.monitors[0].Sever(1)
	require.Equal(t, []report{{1, liveness.Died}}, j.take(t, 0, 1))
	require.Equal(t, []report{{0, liveness.Died}}, j.take(t, 1, 1))

	// The others are still watching both, and hear their own word.
	j.monitors[0].Close(always(liveness.Left))
	for rank := 2; rank < size; rank++ {
		require.Equal(t, []report{{0, liveness.Left}}, j.take(t, rank, 1))
	}
	j.monitors[1].Close(always(liveness.Quit))
	for rank := 2; rank < size; rank++ {
		got := j.take(t, rank, 1)[0]
		require.Equal(t, 1, got.peer)
		require.True(t, got.reason.Failed())
	}
}

// A Watch that fails proves nothing, since there may be no route. A neighbour on the same host knows better.
func TestARankThatGoesBeforeAnyoneHasReachedIt(t *testing.T) {
	j := job{}
	for rank := range jobSize {
		m, reports := listen(t, rank)
		j.monitors, j.reports = append(j.monitors, m), append(j.reports, reports)
	}
	j.monitors[3].Close(always(liveness.Quit))
	for rank, m := range j.monitors {
		if rank != 3 {
			require.NoError(t, m.Join(t.Context(), j.lookUp))
		}
	}
	require.Error(t, j.monitors[0].Watch(t.Context(), 3, j.monitors[3].Address()))
	require.Equal(t, []report{{3, liveness.Died}}, j.take(t, 0, 1))
}

func TestARankThatHasFinishedIsNoFailure(t *testing.T) {
	j := newJob(t, 16)
	j.monitors[5].Close(always(liveness.Finished))
	require.Eventually(t, j.monitors[0].AnyFinished, time.Minute, time.Millisecond)
	j.monitors[0].Send(5, nil)
	require.Equal(t, []report{{5, liveness.Finished}}, j.take(t, 0, 1))
}

// The first rank and the last share a host, and no call gets through to any other.
func TestTheRingPassesOverHostsThatItCannotReach(t *testing.T) {
	const size = 64
	local := map[int]*liveness.Monitor{}
	for _, rank := range []int{0, size - 1} {
		m, err := liveness.Listen(rank, size, []byte(secret), func(int, liveness.Reason) {})
		require.NoError(t, err)
		defer m.Close(always(liveness.Finished))
		local[rank] = m
	}
	require.NoError(t, local[0].Join(t.Context(), func(_ context.Context, rank int) (liveness.Address, error) {
		if m := local[rank]; m != nil {
			return m.Address(), nil
		}
		return liveness.Address{Host: fmt.Sprint("host", rank/2)}, nil
	}))
	require.Eventually(t, func() bool { return local[size-1].Connections() == 1 }, time.Minute, time.Millisecond)
	require.LessOrEqual(t, local[0].Suspects(), 6, "only its neighbours should have been dialled")
}

// Rank 5 has taken its buffers back, and has yet to dial rank 0, which is not its neighbour.
func TestANoticeOfAbandonmentNeedsNoCheck(t *testing.T) {
	j := newJob(t, 16)
	j.monitors[5].Announce(liveness.Abandoned)
	require.Equal(t, []report{{5, liveness.Abandoned}}, j.take(t, 0, 1))
}

// Rank 5 gives up on every peer to which it has no connection, so those must give up on it.
func TestARankThatCannotAcceptIsReported(t *testing.T) {
	j := newJob(t, 16)
	j.monitors[5].LoseAListener(syscall.EMFILE)
	require.Contains(t, j.take(t, 5, 8), report{0, liveness.Died})
	require.Equal(t, []report{{5, liveness.Died}}, j.take(t, 0, 1))
}
