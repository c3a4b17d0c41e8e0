//go:build ofi && linux && cgo

package ofi_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/ofi"
)

// openPair returns two fabrics for one goroutine to drive, and a context with which they close at once.
func openPair(t *testing.T) (pair [2]fabric.Fabric, ended context.Context) {
	t.Setenv("WEFT_SHM", "0")
	var wg sync.WaitGroup
	var errs [2]error
	for rank, session := range bootstrap.Local(2) {
		wg.Go(func() { pair[rank], errs[rank] = ofi.Open(t.Context(), config(session)) })
	}
	wg.Wait()
	require.Equal(t, [2]error{}, errs)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	return pair, ended
}

// start starts an Op that must stay pending, and returns whether it has since completed.
func start(t *testing.T, method func(*fabric.Op) bool, op *fabric.Op) (done func() bool) {
	completed := false
	op.Done = func(*fabric.Op) { completed = true }
	require.False(t, method(op))
	return func() bool { return completed }
}

func drive(until func() bool, fabrics ...fabric.Fabric) {
	for !until() {
		for _, f := range fabrics {
			f.Progress()
		}
	}
}

// huge is more than a socket holds.
const huge = 64 << 20

func TestCloseInTheMiddleOfARead(t *testing.T) {
	if os.Getenv(modelVariable) != "" || !onTCP(t) {
		t.Skip("only on TCP does a read stop when the sender does")
	}
	pair, ended := openPair(t)
	in := make([]byte, huge)
	start(t, pair[0].Send, &fabric.Op{Envelope: fabric.Envelope{Peer: 1}, Buf: bytes.Repeat([]byte{1}, huge)})
	start(t, pair[1].Recv, &fabric.Op{Buf: in})
	drive(func() bool { return in[0] != 0 }, pair[:]...)
	require.Zero(t, in[huge-1])

	if err := pair[1].Close(ended); err != nil {
		assert.ErrorContains(t, err, "left open")
	}
	require.NoError(t, pair[0].Close(ended))
}

func TestBufferReusedAfterCloseIsNotDelivered(t *testing.T) {
	pair, ended := openPair(t)
	out := bytes.Repeat([]byte{1}, 1<<20)
	start(t, pair[0].Send, &fabric.Op{Envelope: fabric.Envelope{Peer: 1}, Buf: out})
	drive(func() bool {
		_, offered := pair[1].Probe(fabric.Envelope{})
		return offered
	}, pair[:]...)
	require.NoError(t, pair[0].Close(ended))
	clear(out)

	recv := &fabric.Op{Buf: make([]byte, len(out))}
	drive(start(t, pair[1].Recv, recv), pair[1])
	assert.ErrorIs(t, recv.Err, fabric.ErrPeerFailed)
	require.NoError(t, pair[1].Close(ended))
}

// Rank 0 gives up on rank 1, which lives, and takes back a buffer that TCP goes on sending.
func TestBufferReusedAfterAFailedSendIsNotDelivered(t *testing.T) {
	if os.Getenv(modelVariable) != "" || !onTCP(t) {
		t.Skip("only on TCP does a read go on once its region has closed")
	}
	pair, ended := openPair(t)
	send := &fabric.Op{Envelope: fabric.Envelope{Peer: 1}, Buf: bytes.Repeat([]byte{1}, huge)}
	recv := &fabric.Op{Buf: make([]byte, huge)}
	sent, received := start(t, pair[0].Send, send), start(t, pair[1].Recv, recv)
	drive(func() bool { return recv.Buf[0] != 0 }, pair[:]...)

	ofi.Fail(pair[0], 1, errors.New("it is suspect"))
	drive(sent, pair[0])
	require.ErrorIs(t, send.Err, fabric.ErrPeerFailed)
	clear(send.Buf)
	for !ofi.HasNews(pair[1]) {
		runtime.Gosched()
	}
	drive(received, pair[:]...)
	assert.ErrorContains(t, recv.Err, "it has given up on this rank, saying: it is suspect")
	for _, f := range pair {
		_ = f.Close(ended) // as in TestCloseInTheMiddleOfARead
	}
}
