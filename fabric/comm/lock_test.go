package comm_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

// incrementUnderLock adds 1 to the first element of a member's array, with no atomic.
func incrementUnderLock(ctx context.Context, w *comm.Window[int], rank int) (old int, err error) {
	if err := w.Lock(ctx, rank); err != nil {
		return 0, err
	}
	v := []int{0}
	err = errors.Join(w.Get(ctx, v, rank, 0), w.Put(ctx, []int{v[0] + 1}, rank, 0), w.Unlock(ctx, rank))
	return v[0], err
}

// startWaiting runs a call on a goroutine, and returns once that sleeps.
func startWaiting(ctx context.Context, call func(context.Context) error) (result <-chan error) {
	asleep, done := make(chan struct{}), make(chan error, 1)
	go func() { done <- call(watchedContext{ctx, sync.OnceFunc(func() { close(asleep) })}) }()
	<-asleep
	return done
}

// A watchedContext tells when a call is about to sleep, which is when that first needs Done.
type watchedContext struct {
	context.Context
	watched func()
}

func (c watchedContext) Done() <-chan struct{} {
	c.watched()
	return c.Context.Done()
}

// queueForLock starts a call that takes the lock on an array, and returns once its owner has the ticket.
func queueForLock(t testing.TB, ctx context.Context, w *comm.Window[int], owner int, call func(context.Context) error) <-chan error {
	result := startWaiting(ctx, call)
	// A rank's tickets reach the owner in order, so any answer to a later one will do.
	for wait := time.Millisecond; ; wait *= 2 {
		brief, cancel := context.WithTimeout(ctx, wait)
		err := w.Lock(brief, owner)
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		if strings.Contains(err.Error(), "behind rank") {
			return result
		}
	}
}

func TestLockExcludesRanksAndGoroutines(t *testing.T) {
	everyRouteAndProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := firstRanks(t, ctx, world, 3)
		w, rounds := windowOf[int](t, ctx, team, 1), scaled(150)
		var goroutines sync.WaitGroup
		for range 2 {
			goroutines.Go(func() {
				for round := range 3 * rounds {
					assert.NoError(t, errorOf(incrementUnderLock(ctx, w, round%3)))
				}
			})
		}
		goroutines.Wait()
		require.NoError(t, w.Fence(ctx))
		require.Equal(t, 3*2*rounds, w.Local()[0])
		require.NoError(t, w.Free(ctx))
	})
}

func TestLockIsGrantedInTurn(t *testing.T) {
	everywhere(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		// Rank 4 takes the lock on rank 1's array, and then each lower rank queues for it in turn.
		w, rank := windowOf[int](t, ctx, world, 1), world.Rank()
		if rank == 4 {
			require.NoError(t, w.Lock(ctx, 1))
			cue(t, ctx, world, 3)
			awaitCue(t, ctx, world, 0)
			require.NoError(t, w.Unlock(ctx, 1))
		} else {
			awaitCue(t, ctx, world, rank+1)
			var turn int
			result := queueForLock(t, ctx, w, 1, func(ctx context.Context) (err error) {
				turn, err = incrementUnderLock(ctx, w, 1)
				return err
			})
			cue(t, ctx, world, (rank+4)%5)
			require.NoError(t, <-result)
			require.Equal(t, 3-rank, turn)
		}
		require.NoError(t, w.Free(ctx))
	})
}

func TestLockNeedsNoCallByTheOwner(t *testing.T) {
	everyRouteAndProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int](t, ctx, world, 1)
		computeUntilDone(t, ctx, world, func() {
			require.NoError(t, errorOf(incrementUnderLock(ctx, w, 1-world.Rank())))
		})
		require.NoError(t, w.Free(ctx))
	})
}

func TestInterruptedLockLeavesNoTicket(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		// Some of these end before their grant, and some as it is on its way.
		w := windowOf[int](t, ctx, world, 1)
		for round := range scaled(300) {
			brief, cancel := context.WithTimeout(ctx, time.Duration(round%30)*5*time.Microsecond)
			err := w.Lock(brief, 0)
			cancel()
			if err != nil {
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.ErrorIs(t, w.Unlock(ctx, 0), comm.ErrInvalid)
				continue
			}
			require.ErrorIs(t, w.Unlock(spentContext(ctx), 0), context.Canceled)
			require.NoError(t, w.Unlock(ctx, 0))
		}
		require.NoError(t, errorOf(incrementUnderLock(ctx, w, 0)))
		require.NoError(t, w.Fence(ctx))
		if world.Rank() == 0 {
			require.Equal(t, 3, w.Local()[0])
		}
		require.NoError(t, w.Free(ctx))
	})
}

func TestLockChecksItsArguments(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int](t, ctx, world, 0)
		require.NoError(t, errors.Join(w.Lock(ctx, comm.ProcNull), w.Lock(ctx, comm.ProcNull), w.Unlock(ctx, comm.ProcNull)))
		for _, rank := range []int{1, comm.AnySource} {
			require.ErrorIs(t, w.Lock(ctx, rank), comm.ErrInvalid)
			require.ErrorIs(t, w.Unlock(ctx, rank), comm.ErrInvalid)
		}
		require.ErrorIs(t, w.Lock(spentContext(ctx), 0), context.Canceled)
		require.EqualError(t, w.Unlock(ctx, 0), "unlock on world at rank 0: invalid argument: this rank does not hold the lock")
		require.NoError(t, w.Lock(ctx, 0))
		second := startWaiting(ctx, func(ctx context.Context) error { return w.Lock(ctx, 0) })
		require.NoError(t, w.Free(ctx))
		require.ErrorIs(t, <-second, comm.ErrClosed)
		require.ErrorIs(t, w.Lock(ctx, 0), comm.ErrClosed)
		require.ErrorIs(t, w.Unlock(ctx, 0), comm.ErrClosed)
	})
}

func TestFreeAndCloseReleaseLocks(t *testing.T) {
	everyRouteAndProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		freed, closed := windowOf[int](t, ctx, world, 1), windowOf[int](t, ctx, world, 1)
		for _, w := range []*comm.Window[int]{freed, closed} {
			switch world.Rank() {
			case 0:
				require.NoError(t, errors.Join(w.Lock(ctx, 2), w.Put(ctx, []int{7}, 2, 0)))
				cue(t, ctx, world, 1)
			case 1:
				awaitCue(t, ctx, world, 0)
				old, err := incrementUnderLock(ctx, w, 2)
				require.NoError(t, err)
				require.Equal(t, 7, old)
			}
			if w == freed {
				require.NoError(t, w.Free(ctx))
			}
		}
	})
}

func TestLockAfterADeath(t *testing.T) {
	// Rank 3 dies as the holder of array 0, as the owner of array 3, and in the queue for array 1.
	withDeaths(t, 4, []int{3}, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w, rank := windowOf[int](t, ctx, world, 1), world.Rank()
		queue := func(owner int) <-chan error {
			return queueForLock(t, ctx, w, owner, func(ctx context.Context) error { return errorOf(incrementUnderLock(ctx, w, owner)) })
		}
		switch rank {
		case 3:
			require.NoError(t, w.Lock(ctx, 0))
		case 1:
			require.NoError(t, errors.Join(w.Lock(ctx, 1), w.Lock(ctx, 3)))
		}
		require.NoError(t, comm.Barrier(ctx, world))
		if rank == 3 {
			queue(1)
			for other := range 3 {
				cue(t, ctx, world, other)
				awaitCue(t, ctx, world, other)
			}
			killThisRank()
		}
		awaitCue(t, ctx, world, 3)
		holderDies, ownerDies, waiterDies := queue(0), queue(3), queue(1)
		cue(t, ctx, world, 3)

		requireDeathOf(t, 3, <-holderDies)
		requireDeathOf(t, 3, <-ownerDies)
		requireDeathOf(t, 3, w.Lock(ctx, 0))
		requireDeathOf(t, 3, w.Lock(ctx, 3))
		if rank == 1 {
			requireDeathOf(t, 3, w.Unlock(ctx, 3))
			require.NoError(t, w.Unlock(ctx, 1))
		}
		require.NoError(t, <-waiterDies)
	})
}

func TestLockAllocatesNothing(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector allocates")
	}
	acrossProcesses(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int](t, ctx, world, 1)
		require.Zero(t, testing.AllocsPerRun(200, func() {
			if err := errors.Join(w.Lock(ctx, 0), w.Unlock(ctx, 0)); err != nil {
				t.Fatal(err)
			}
		}))
		require.NoError(t, w.Free(ctx))
	})
}

func TestAStalledLockNamesTheRankInFront(t *testing.T) {
	t.Setenv("WEFT_STALL", "20ms")
	var log logbook
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int](t, ctx, world, 1)
		switch world.Rank() {
		case 1:
			require.NoError(t, w.Lock(ctx, 0))
			cue(t, ctx, world, 2)
			for !strings.Contains(log.String(), "lock on world at rank 0, behind rank 1, at lock_test.go:") {
				time.Sleep(time.Millisecond)
			}
		case 2:
			awaitCue(t, ctx, world, 1)
			require.NoError(t, w.Lock(ctx, 0))
		}
		require.NoError(t, w.Free(ctx))
	}, log.option())
}

// A hastyFabric reports a failure when it is given one, though that peer's messages still arrive.
// So does an agreement that takes another rank's word for a death.
type hastyFabric struct {
	fabric.Fabric
	cfg      fabric.Config
	failures <-chan *fabric.PeerError
}

func (f hastyFabric) Progress() bool {
	select {
	case err := <-f.failures:
		f.cfg.Failed(err)
		return true
	default:
		return f.Fabric.Progress()
	}
}

func TestALateReleaseLeavesALockLost(t *testing.T) {
	failures, reported, released := make(chan *fabric.PeerError, 1), make(chan struct{}), make(chan struct{})
	hasty := wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
		if cfg.Rank == 0 {
			return hastyFabric{f, cfg, failures}
		}
		return f
	})
	errOver := errors.New("the test is over") // the ranks disagree on who is alive, so they do not close
	err := tryLocal(t, "loopback", 2, func(ctx context.Context, world *comm.Team) error {
		t := rankT{t, world.Rank()}
		w := windowOf[int](t, ctx, world, 1)
		if world.Rank() == 1 {
			require.NoError(t, w.Lock(ctx, 0))
			cue(t, ctx, world, 0)
			<-reported
			require.NoError(t, w.Unlock(ctx, 0))
			close(released)
			<-ctx.Done()
			return nil
		}
		awaitCue(t, ctx, world, 1)
		failures <- &fabric.PeerError{Rank: 1, Err: errors.New("said to be dead")}
		requireDeathOf(t, 1, w.Lock(ctx, 0))
		close(reported)
		<-released
		for range 3 { // the first may overtake the release
			requireDeathOf(t, 1, w.Lock(ctx, 0))
		}
		return errOver
	}, hasty)
	require.ErrorIs(t, err, errOver)
}

// BenchmarkLockQueue gives the time for each waiter to be served, which should not depend on their number.
func BenchmarkLockQueue(b *testing.B) {
	for _, waiters := range []int{1000, 20_000} {
		b.Run(strconv.Itoa(waiters), func(b *testing.B) {
			require.NoError(b, comm.Local(b.Context(), 1, func(ctx context.Context, world *comm.Team) error {
				w := windowOf[int](b, ctx, world, 1)
				for b.Loop() {
					b.StopTimer()
					require.NoError(b, w.Lock(ctx, 0))
					results := make([]<-chan error, waiters)
					for i := range results {
						results[i] = startWaiting(ctx, func(ctx context.Context) error { return errorOf(incrementUnderLock(ctx, w, 0)) })
					}
					b.StartTimer()
					require.NoError(b, w.Unlock(ctx, 0))
					for _, result := range results {
						require.NoError(b, <-result)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*waiters), "ns/waiter")
				return nil
			}))
		})
	}
}

// Another goroutine of the holder is in the middle of a long put when Free gives the lock away.
func TestFreeReleasesALockOnlyAfterItsAccesses(t *testing.T) {
	inProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const length = 4 << 20
		w := windowOf[byte](t, ctx, world, length)
		if world.Rank() == 1 {
			awaitCue(t, ctx, world, 0)
			require.NoError(t, w.Lock(ctx, 1))
			require.NoError(t, w.Put(ctx, []byte{2}, 1, length-1))
			require.NoError(t, w.Flush(ctx, 1))
			awaitCue(t, ctx, world, 0)
			assert.EqualValues(t, 2, w.Local()[length-1])
			require.NoError(t, w.Free(ctx))
			return
		}
		require.NoError(t, w.Lock(ctx, 1))
		cue(t, ctx, world, 1)
		var putter sync.WaitGroup
		putter.Go(func() {
			for zeros := make([]byte, length); w.Put(ctx, zeros, 1, 0) == nil; {
				runtime.Gosched()
			}
			assert.NoError(t, comm.Send[byte](ctx, world, nil, 1, cueTag))
		})
		computeFor(moment)
		require.NoError(t, w.Free(ctx))
		putter.Wait()
	})
}
