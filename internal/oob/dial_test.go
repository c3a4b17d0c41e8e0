package oob

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/network"
)

func TestALinkLocalAddressWaitsForASlowRoutableOne(t *testing.T) {
	linkLocal := network.Target{Kind: network.LinkLocal}
	r := &race{began: time.Now().Add(-2 * stagger), running: 1}
	assert.False(t, r.mayStart(linkLocal), "the routable one may only have lost a packet")
	r.running = 0
	assert.True(t, r.mayStart(linkLocal), "it has failed")
	r.running, r.began = 1, time.Now().Add(-2*lastResortDelay)
	assert.True(t, r.mayStart(linkLocal), "it has had its time")
}

func targetsOf(listeners ...net.Listener) (targets []network.Target) {
	for _, l := range listeners {
		targets = append(targets, network.Target{Network: "tcp", Address: l.Addr().String()})
	}
	return targets
}

// The handler is slow, so the dialer reaches the server at its other ports too.
func TestTheHandlerSeesOneConnectionOfARace(t *testing.T) {
	s := &Server{Config: config(1)}
	var requests atomic.Int32
	listeners := []net.Listener{listen(t), listen(t), listen(t)}
	for _, l := range listeners {
		s.Serve(l, func(r *Request) {
			requests.Add(1)
			time.Sleep(3 * stagger)
			replyWith(t, 7)(r)
		})
	}
	r, err := config(0).Dial(t.Context(), 1, targetsOf(listeners...))
	require.NoError(t, err)
	r.Conn.Close()
	s.Close()
	assert.Equal(t, Verdict(7), r.Verdict)
	assert.EqualValues(t, 1, requests.Load())
}

func TestADroppedHandshakeIsRepeated(t *testing.T) {
	s := &Server{Config: config(1)}
	defer s.Close()
	l := listen(t)
	var requests atomic.Int32
	s.Serve(l, func(r *Request) {
		if requests.Add(1) == 3 {
			assert.NoError(t, r.Reply(7))
		}
		r.Conn.Close()
	})
	r, err := config(0).Dial(t.Context(), 1, targetsOf(l))
	require.NoError(t, err)
	r.Conn.Close()
	assert.EqualValues(t, 3, requests.Load())
}

func TestDialEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := config(0).Dial(ctx, 1, targetsOf(listen(t), listen(t)))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
