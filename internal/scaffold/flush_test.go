package scaffold

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/flush"
	"github.com/weft-hpc/weft/internal/oob/liveness"
)

func TestFlushWaitsForAnEarlierSendAndIsNotRepeated(t *testing.T) {
	var (
		calls flush.Pool
		p     Peer
		send  Request
		op    fabric.Op
	)
	p.Sends.Issued++
	send.Join(&p.Sends)
	call := calls.Begin(&op)
	_, start := p.AddFlush(call, &p.Sends)
	require.False(t, start)
	require.Nil(t, call.End(nil))
	require.False(t, p.Sends.Ready())

	send.Detach(nil)
	require.True(t, p.Sends.Ready())
	fence := Request{Flush: p.Sends.Pop()}
	require.Same(t, &op, fence.Detach(nil))

	call = calls.Begin(&op)
	_, start = p.AddFlush(call, &p.Sends)
	require.False(t, start)
	require.Same(t, &op, call.End(nil))
}

func TestFlushThatFailedCoversNothing(t *testing.T) {
	var (
		calls flush.Pool
		p     Peer
		op    fabric.Op
	)
	p.Accesses.Issued++
	for range 2 {
		call := calls.Begin(&op)
		f, start := p.AddFlush(call, &p.Accesses)
		require.True(t, start)
		require.Nil(t, (&Request{Flush: f}).Detach(io.EOF))
		require.ErrorIs(t, call.End(nil).Err, io.EOF)
	}
}

func TestEmptyFlushFailsOnlyIfThePeerHasFailed(t *testing.T) {
	var calls flush.Pool
	for reason, fails := range map[liveness.Reason]bool{liveness.Died: true, liveness.Left: false} {
		p := Peer{Err: io.EOF, Reason: reason}
		_, start := p.AddFlush(calls.Begin(new(fabric.Op)), &p.Sends)
		require.Equal(t, fails, start, reason)
	}
}
