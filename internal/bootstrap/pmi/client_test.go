package pmi

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInterruptedCallKeepsItsReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c, _ := serveClients(t, 2)
		ctx := t.Context()
		require.NoError(t, c[0].Put(ctx, "k", "v"))
		for range 2 { // the second never gets its turn
			short, cancel := context.WithTimeout(ctx, time.Second)
			require.ErrorIs(t, c[0].Barrier(short), context.DeadlineExceeded)
			cancel()
		}
		require.NoError(t, c[1].Barrier(ctx))
		value, err := c[0].Get(ctx, "k")
		require.NoError(t, err)
		assert.Equal(t, "v", value)
	})
}

func TestLostLauncher(t *testing.T) {
	ours, theirs := net.Pipe()
	go func() { _ = NewServer(1, Hooks{}).Serve(0, theirs) }()
	lost := make(chan error, 1)
	c, err := NewClient(t.Context(), ours, func(err error) { lost <- err })
	require.NoError(t, err)
	defer c.Close()
	theirs.Close()
	require.EqualError(t, <-lost, "the launcher closed its connection")
	assert.Error(t, c.Barrier(t.Context()))
}

func TestFinalizeDoesNotWaitForAnAbandonedBarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c, _ := serveClients(t, 2)
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, c[0].Barrier(short), context.DeadlineExceeded)
		long, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		require.NoError(t, c[0].Finalize(long))
		assert.False(t, s.Unfinished(0))
		assert.ErrorAs(t, c[1].Barrier(long), new(*LeftError))
	})
}
