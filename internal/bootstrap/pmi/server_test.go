package pmi

import (
	"context"
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serveClients connects n clients to a server, whose hooks write to events.
func serveClients(t *testing.T, n int) (s *Server, clients []*Client, events chan string) {
	events = make(chan string, 8)
	s = NewServer(n, Hooks{
		Abort:     func(rank, code int) { events <- fmt.Sprint("abort ", rank, code) },
		LeftEarly: func(rank int) { events <- fmt.Sprint("left early ", rank) },
	})
	for rank := range n {
		ours, theirs := net.Pipe()
		go func() { assert.NoError(t, s.Serve(rank, theirs)) }()
		c, err := NewClient(t.Context(), ours, func(err error) { t.Error(err) })
		require.NoError(t, err)
		t.Cleanup(c.Close)
		clients = append(clients, c)
	}
	return s, clients, events
}

func TestAbortDuringABarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c, events := serveClients(t, 2)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, c[1].Barrier(ctx), context.DeadlineExceeded)
		require.NoError(t, c[1].Abort(7))
		assert.Equal(t, "abort 1 7", <-events)
	})
}

func TestNoBarrierWaitsForARankThatLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c, events := serveClients(t, 3)
		early := make(chan error)
		go func() { early <- c[0].Barrier(t.Context()) }()
		synctest.Wait()
		require.NoError(t, c[2].Finalize(t.Context()))
		assert.Equal(t, &LeftError{2}, <-early)
		assert.Equal(t, &LeftError{2}, c[1].Barrier(t.Context()))
		assert.Equal(t, "left early 2", <-events)
		assert.Empty(t, events)
		assert.True(t, s.Unfinished(0))
		assert.False(t, s.Unfinished(2))
	})
}

func TestServerRefusesMisuse(t *testing.T) {
	const hello = "cmd=init pmi_version=1 pmi_subversion=1"
	for want, lines := range map[string][]string{
		"before init":       {"cmd=get key=k"},
		"no command":        {"junk"},
		"is not supported":  {hello, "mcmd=spawn"},
		"before the last r": {hello, "cmd=barrier_in\ncmd=barrier_in"},
	} {
		ours, theirs := net.Pipe()
		go func() {
			for _, line := range lines {
				fmt.Fprintln(ours, line)
				_, _ = newReader(ours).read()
			}
		}()
		assert.ErrorContains(t, NewServer(2, Hooks{}).Serve(0, theirs), want)
		theirs.Close()
	}
}

func TestAdmit(t *testing.T) {
	s := NewServer(3, Hooks{})
	try := func(id int, token string) (rank, size int, err error) {
		ours, theirs := net.Pipe()
		defer ours.Close()
		go func() { _, _ = s.Admit(theirs, "secret") }()
		return handshake(ours, id, token)
	}
	_, _, err := try(1, "guess")
	require.ErrorContains(t, err, "wrong token")
	_, _, err = try(3, "secret")
	require.ErrorContains(t, err, "no such rank")
	rank, size, err := try(1, "secret")
	require.NoError(t, err)
	assert.Equal(t, []int{1, 3}, []int{rank, size})
	_, _, err = try(1, "secret")
	assert.ErrorContains(t, err, "already joined")
}
