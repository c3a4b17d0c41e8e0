//go:build ugni && linux && cgo

package ugni

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fallAsleep polls a rank until it has nothing to do, and arms it.
func fallAsleep(r *rank) {
	for r.Progress() || !r.Arm() {
	}
}

// awaitWakeUp drives every rank but rank 0, until that has been woken.
func (j *job) awaitWakeUp() {
	j.t.Helper()
	j.until(func() bool { return j.wakeUps[0].Load() > 0 }, j.ranks[1:]...)
}

// Rank 0 sleeps. Rank 1 is on its node, and the others are not.
func TestSleeperIsWokenOnlyByWhatIsForIt(t *testing.T) {
	steer(t, "FAULTS", "0")
	for _, c := range []struct {
		name string
		from int
	}{{"shared memory", 1}, {"a frame", 2}, {"a first contact", 3}} {
		t.Run(c.name, func(t *testing.T) {
			j := newMixedJob(t, 4, 2, noKeepalive)
			j.transmit(1, 0, nil)
			j.transmit(2, 0, nil)
			sleeper := j.ranks[0]
			in := begin(sleeper.Recv, c.from, make([]byte, 8))
			j.wakeUps[0].Store(0)
			idle, cancel := context.WithTimeout(t.Context(), 20*longestSleep)
			defer cancel()
			require.ErrorIs(t, sleeper.DriveUntil(idle, sleeper.Progress, sleeper.Arm, in.completed), context.DeadlineExceeded)
			require.LessOrEqual(t, j.wakeUps[0].Load(), int64(2), "only the making of its connections may still wake it")

			fallAsleep(sleeper)
			j.wakeUps[0].Store(0)
			begin(j.ranks[c.from].Send, 0, noise(8))
			j.awaitWakeUp()
			j.await(in)
		})
	}
}

func TestSleeperIsWokenByItsOwnCompletion(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 2, noKeepalive)
	w := j.newWindow(8)
	j.transmit(0, 1, nil)
	fallAsleep(w.origin)
	j.wakeUps[0].Store(0)
	get := w.get(make([]byte, 8), 0)
	require.True(t, w.origin.Arm())
	j.awaitWakeUp()
	w.origin.Progress()
	require.True(t, get.done)
}

// The ranks sleep at every chance, and no keepalive check makes up for a lost wake-up. The
// bursts outrun a mailbox's credits, and the faults refuse posts and datagrams.
func TestNoWakeUpIsLost(t *testing.T) {
	for _, seed := range []string{"0", "4", "5"} {
		t.Run(seed, func(t *testing.T) {
			steer(t, "FAULTS", seed)
			j := newMixedJob(t, 3, 2, noKeepalive)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			var ranks sync.WaitGroup
			var received atomic.Int32
			for i, r := range j.ranks {
				ranks.Go(func() {
					assert.NoError(t, passAround(ctx, r, (i+2)%3, (i+1)%3))
					if received.Add(1) == 3 {
						cancel()
					}
					_ = r.DriveUntil(ctx, r.Progress, r.Arm, func() bool { return false }) // serves the others until then
				})
			}
			ranks.Wait()
		})
	}
}

// passAround sends bursts of messages to one rank, and receives as many from another.
func passAround(ctx context.Context, r *rank, from, to int) error {
	for _, size := range []int{8, 3 * bounceSize, 2 * directSize} {
		data := noise(size)
		var requests []*request
		for range 2 * credits {
			requests = append(requests, begin(r.Send, to, data), begin(r.Recv, from, make([]byte, size)))
		}
		for _, q := range requests {
			if err := r.DriveUntil(ctx, r.Progress, r.Arm, q.completed); err != nil {
				return err
			}
			if q.Err != nil || !bytes.Equal(data, q.Buf) {
				return fmt.Errorf("a message of %d bytes has changed, or failed with %w", size, q.Err)
			}
		}
	}
	return nil
}

// The receiver sends nothing, so no event tells the sender that it has credits again.
func TestSenderWithoutCreditsIsWoken(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 2, noKeepalive)
	j.transmit(0, 1, nil)
	sender := j.ranks[0]
	for begin(sender.Send, 1, nil).done {
	}
	fallAsleep(sender)
	j.wakeUps[0].Store(0)
	require.True(t, sender.Arm())
	j.awaitWakeUp()
}

func TestSleeperNoticesADeath(t *testing.T) {
	j := newJob(t, 2, briskKeepalive)
	j.transmit(0, 1, nil)
	r := j.ranks[0]
	in := begin(r.Recv, 1, nil)
	fallAsleep(r)
	require.NoError(t, j.leave(1))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, r.DriveUntil(ctx, r.Progress, r.Arm, in.completed))
}

func TestCloseInterruptsTheWaits(t *testing.T) {
	steer(t, "FAULTS", "0")
	steer(t, "ENDLESS_WAITS", "1")
	j := newJob(t, 1, noKeepalive)
	fallAsleep(j.ranks[0])
	time.Sleep(longestSleep) // for the threads to enter the library
	closed := make(chan error)
	go func() { closed <- j.leave(0) }()
	select {
	case err := <-closed:
		require.NoError(t, err)
	case <-time.After(patience):
		t.Fatal("Close is waiting for a thread that is in the library")
	}
}
