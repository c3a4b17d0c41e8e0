package tcpstore

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

// keepGoing returns a job that keeps going, and in which each rank has put its number.
func keepGoing(t *testing.T, size int) (*testJob, []*Client) {
	m := newTestJob(t, size)
	m.keepGoing = true
	clients := m.joinAll()
	for rank, c := range clients {
		require.NoError(t, c.Put(t.Context(), "k", []byte{byte(rank)}))
	}
	return m, clients
}

// kill does to a client's connections what the end of its process would.
func kill(c *Client) {
	c.leaving.Store(true)
	c.conn.Close()
	if c.server != nil {
		c.server.stop()
	}
	<-c.done
}

// The victim dies as soon as its own barrier has returned, when others may still be in theirs.
func TestSurvivorsHaveEveryValue(t *testing.T) {
	const size = 16
	for round := range 20 {
		victim := round % 2 * 5
		m, clients := keepGoing(t, size)
		together(t, clients, func(c *Client, ctx context.Context) error {
			if err := c.Barrier(ctx); err != nil || c.cfg.Rank == victim {
				kill(c)
				return err
			}
			assert.ErrorIs(t, c.Barrier(ctx), fabric.ErrPeerFailed)
			for rank := range size {
				value, err := c.Get(ctx, rank, "k")
				assert.NoError(t, err)
				assert.Equal(t, []byte{byte(rank)}, value)
			}
			_, err := c.Get(ctx, 1, "other")
			assert.ErrorIs(t, err, ErrMissing)
			return nil
		})
		together(t, append(clients[:victim], clients[victim+1:]...), (*Client).Close)
		assert.Empty(t, m.endings)
	}
}

func TestAnAbortEndsAJobThatKeepsGoing(t *testing.T) {
	m, clients := keepGoing(t, 3)
	kill(clients[1])
	clients[2].Abort(7)
	assert.Contains(t, <-m.endings, "7: rank 2 aborted")
}

func TestALostRankCannotComeBack(t *testing.T) {
	m, clients := keepGoing(t, 2)
	kill(clients[1])
	lost := new(fabric.PeerError)
	require.True(t, errors.As(clients[0].Barrier(t.Context()), &lost))
	assert.Equal(t, 1, lost.Rank)
	_, err := Join(t.Context(), m.config(1))
	assert.ErrorContains(t, err, "has gone on without that rank")
	assert.NoError(t, clients[0].Close(t.Context()))
}

func TestRanksMustAgreeToKeepGoing(t *testing.T) {
	m := newTestJob(t, 2)
	m.openServer()
	m.keepGoing = true
	_, err := Join(t.Context(), m.config(1))
	assert.ErrorContains(t, err, "only one of the two has WEFT_KEEP_GOING=1")
}
