package shm

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/engine/link"
)

// A steppedRank has a Link, whose posted tasks run only when the test says.
type steppedRank struct {
	recorder
	*Link
	posted chan func()
	woken  chan struct{}
	latest *conn
}

func newSteppedRank(t *testing.T) *steppedRank {
	r := &steppedRank{posted: make(chan func(), 8), woken: make(chan struct{}, 8)}
	var err error
	r.Link, err = New(r, Config{})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, r.Close())
		for len(r.posted) > 0 {
			r.step()
		}
	})
	return r
}

func (r *steppedRank) Post(f func()) { r.posted <- f }
func (r *steppedRank) Wake()         { r.woken <- struct{}{} }
func (r *steppedRank) step()         { (<-r.posted)() }

func (r *steppedRank) Connected(_ int, c link.Conn) link.Receiver {
	r.latest = c.(*conn)
	return r
}

// dial returns a new peer's conn to r. The next step of r takes its own end into use.
func (r *steppedRank) dial(t *testing.T) *conn {
	peer, sockets := newSteppedRank(t), socketPair(t)
	var adopting sync.WaitGroup
	adopting.Go(func() { assert.NoError(t, r.Adopt(t.Context(), 1, sockets[0], time.Minute)) })
	adopting.Go(func() { assert.NoError(t, peer.Adopt(t.Context(), 0, sockets[1], time.Minute)) })
	adopting.Wait()
	peer.step()
	return peer.latest
}

func TestAPeerThatCannotWakeARankLeavesThatToOthers(t *testing.T) {
	for name, prepare := range map[string]func(*steppedRank){
		"not yet adopted": func(*steppedRank) {},
		"closed": func(r *steppedRank) {
			r.step()
			r.latest.Close()
			r.step()
		},
	} {
		t.Run(name, func(t *testing.T) {
			sleeper := newSteppedRank(t)
			heard := sleeper.dial(t)
			sleeper.step()
			unheard := sleeper.dial(t)
			prepare(sleeper)

			require.True(t, sleeper.Arm())
			require.Equal(t, link.Sent, unheard.Send(link.Header{}, nil, false))
			require.Equal(t, link.Sent, heard.Send(link.Header{}, nil, false))
			sleeper.awaitWake(t)
		})
	}
}

// sleepsOn reports whether no peer has woken r since its last Arm.
func (r *steppedRank) sleepsOn() bool { return r.control.asleep.Load() != 0 }

func (r *steppedRank) awaitWake(t *testing.T) {
	select {
	case <-r.woken:
	case <-time.After(time.Minute):
		t.Fatal("the rank sleeps on, with a message in its ring")
	}
}

func TestAnUnhurriedFrameWakesOnlyARankThatWaits(t *testing.T) {
	for _, waits := range []bool{false, true} {
		sleeper := newSteppedRank(t)
		c := sleeper.dial(t)
		sleeper.step()
		sleeper.SetAssisting(waits)
		require.True(t, sleeper.Arm())

		require.Equal(t, link.Sent, c.SendUnhurried(link.Header{ID: 7}))
		require.Equal(t, !waits, sleeper.sleepsOn())
		require.False(t, sleeper.Arm(), "a goroutine that begins to wait must find the frame")
		require.True(t, sleeper.Poll())
		require.Equal(t, []link.Header{{ID: 7}}, sleeper.headers)
	}
}

func TestUnhurriedFramesWakeARankBeforeOnePollCannotReadThem(t *testing.T) {
	sleeper := newSteppedRank(t)
	c := sleeper.dial(t)
	sleeper.step()
	sleeper.SetAssisting(false)
	require.True(t, sleeper.Arm())
	for sent := 0; sleeper.sleepsOn(); sent++ {
		require.Less(t, sent, recordsPerPoll)
		require.Equal(t, link.Sent, c.SendUnhurried(link.Header{}))
	}
	sleeper.awaitWake(t)
	require.True(t, sleeper.Poll())
	require.False(t, sleeper.Poll())
}

func TestUnreadWakeBytesHideNothing(t *testing.T) {
	for wakes := range 4 * wakeBytesPerRead {
		sleeper := newSteppedRank(t)
		c := sleeper.dial(t)
		sleeper.step()
		require.NoError(t, c.socket.SetWriteBuffer(1)) // which Linux raises to its minimum
		for range wakes {
			require.True(t, sleeper.Arm())
			require.Equal(t, link.Sent, c.Send(link.Header{}, nil, false))
			sleeper.awaitWake(t)
			require.True(t, sleeper.Poll())
		}
		c.Close()
		sleeper.step()
		require.ErrorIs(t, sleeper.failure, errHungUp)
	}
}

func TestWakingARankThatLagsNeverBlocks(t *testing.T) {
	sleeper := newSteppedRank(t)
	c := sleeper.dial(t)
	sleeper.step()
	require.NoError(t, c.socket.SetWriteBuffer(1))
	for len(sleeper.woken) < cap(sleeper.woken) { // so that its watcher is held up in the next Wake
		sleeper.Wake()
	}
	defer func() {
		for len(sleeper.woken) > 0 {
			<-sleeper.woken
		}
	}()
	for range 100 {
		require.True(t, sleeper.Arm())
		require.Equal(t, link.Sent, c.Send(link.Header{}, nil, false))
		require.False(t, sleeper.sleepsOn())
		require.True(t, sleeper.Poll())
	}
	for range cap(sleeper.woken) + 1 {
		sleeper.awaitWake(t)
	}
}
