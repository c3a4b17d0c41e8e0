package fallback_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/internal/shortage/shortagetest"
)

// In a job of four, these ranks have no connection until one sends to the other.
const dialer, acceptor = 0, 2

// A shortage is a rank that is left with few descriptors. With none it has no
// socket, with one no copy of that and no ring, and with two no room for the
// descriptors of its peer's shared memory.
type shortage struct {
	fabric     string
	rank, free int
}

func eachShortage(t *testing.T, test func(*testing.T, shortage)) {
	for fabric, needed := range map[string]int{"tcp": 2, "shm": 3} {
		for _, rank := range []int{dialer, acceptor} {
			for free := range needed {
				t.Run(fmt.Sprintf("%s/rank %d has %d", fabric, rank, free), func(t *testing.T) {
					t.Parallel()
					test(t, shortage{fabric, rank, free})
				})
			}
		}
	}
}

// begin joins the job, and returns once the shortage has begun.
func (s shortage) begin(t *testing.T) (world *comm.Team, release func()) {
	job, err := comm.Init(t.Context(), comm.WithFabric(s.fabric))
	require.NoError(t, err)
	world, release = job.World(), func() {}
	passRound(t, world)
	if world.Rank() == s.rank {
		release = shortagetest.Exhaust(t, s.free)
	}
	passRound(t, world)
	return world, release
}

// passRound passes a message round the ring, on the connections that Init makes.
func passRound(t *testing.T, world *comm.Team) {
	me, n := world.Rank(), world.Size()
	for range n {
		_, err := comm.Sendrecv[byte](t.Context(), world, nil, (me+1)%n, 1, nil, (me+n-1)%n, 1)
		require.NoError(t, err)
	}
}

func firstMessage(t *testing.T, world *comm.Team) (err error) {
	switch world.Rank() {
	case dialer:
		err = comm.Send(t.Context(), world, []byte{7}, acceptor, 0, comm.Sync)
	case acceptor:
		_, err = comm.Recv(t.Context(), world, []byte{0}, dialer, 0)
	}
	return err
}

func TestABriefShortageOfDescriptorsIsWaitedOut(t *testing.T) {
	eachShortage(t, func(t *testing.T, s shortage) {
		if !proctest.IsRank() {
			proctest.Run(t, 4)
			return
		}
		world, release := s.begin(t)
		time.AfterFunc(200*time.Millisecond, release)
		require.NoError(t, firstMessage(t, world))
		passRound(t, world)
		require.NoError(t, world.Job().Close(t.Context()))
	})
}

// The acceptor sleeps in a receive, while its connection to the dialer is half made.
func TestAShortageOfDescriptorsKeepsNoOtherPeerWaiting(t *testing.T) {
	if !proctest.IsRank() {
		proctest.Run(t, 4)
		return
	}
	const neighbour = 1
	world, release := shortage{"shm", acceptor, 2}.begin(t)
	switch world.Rank() {
	case dialer:
		time.Sleep(100 * time.Millisecond) // the sleeps only make the order likely
	case neighbour:
		time.Sleep(300 * time.Millisecond)
		require.NoError(t, comm.Send[byte](t.Context(), world, nil, acceptor, 0))
	case acceptor:
		_, err := comm.Recv[byte](t.Context(), world, nil, neighbour, 0)
		require.NoError(t, err)
		release()
	}
	require.NoError(t, firstMessage(t, world))
	require.NoError(t, world.Job().Close(t.Context()))
}

func TestALastingShortageOfDescriptorsIsBlamed(t *testing.T) {
	eachShortage(t, func(t *testing.T, s shortage) {
		if !proctest.IsRank() {
			r := proctest.Try(t, 4, proctest.Options{Env: []string{"WEFT_CONNECT_TIMEOUT=1s"}, Timeout: 30 * time.Second})
			require.Regexp(t, fmt.Sprintf(`\[%d\] got .*ulimit -n`, s.rank), r.Stdout, r)
			return
		}
		world, _ := s.begin(t)
		err := firstMessage(t, world)
		if world.Rank() != s.rank {
			time.Sleep(time.Minute) // the launcher ends this rank
		}
		require.ErrorIs(t, err, comm.ErrPeerFailed)
		fmt.Println("got", err)
		os.Exit(1)
	})
}
