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
			select {
			case <-sleeper.woken:
			case <-time.After(time.Minute):
				t.Fatal("the rank sleeps on, with a message in its ring")
			}
		})
	}
}
