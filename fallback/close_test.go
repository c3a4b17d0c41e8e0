package fallback_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fallback"
	"github.com/weft-hpc/weft/internal/bootstrap"
)

func config(s bootstrap.Session, name string) fabric.Config {
	id := s.Identity()
	return fabric.Config{
		Name: name, Rank: id.Rank, Size: id.Size, LocalSize: id.LocalSize, Secret: id.Secret, Bootstrap: s,
		Wake: func() {}, Failed: func(*fabric.PeerError) {}, Logger: slog.New(slog.DiscardHandler),
	}
}

// openPair opens both ranks of a job in this process.
func openPair(t *testing.T, name string) (rank0, rank1 fabric.Fabric) {
	var ranks [2]fabric.Fabric
	var errs [2]error
	var wg sync.WaitGroup
	for i, s := range bootstrap.Local(2) {
		wg.Go(func() { ranks[i], errs[i] = fallback.Open(t.Context(), config(s, name)) })
	}
	wg.Wait()
	require.NoError(t, errors.Join(errs[:]...))
	return ranks[0], ranks[1]
}

// A receiver that reads its sender's memory must not take what that sender
// wrote there after Close for the message.
func TestBufferReusedAfterCloseIsNotDelivered(t *testing.T) {
	for _, name := range []string{"loopback", "shm", "tcp"} {
		t.Run(name, func(t *testing.T) {
			variant{fabric: name}.apply(t)
			sender, receiver := openPair(t, name)
			ended, cancel := context.WithCancel(t.Context())
			cancel()

			buf := bytes.Repeat([]byte{1}, 1<<20)
			require.False(t, sender.Send(&fabric.Op{Envelope: fabric.Envelope{Peer: 1}, Buf: buf}))
			for arrived := false; !arrived; _, arrived = receiver.Probe(fabric.Envelope{}) {
				sender.Progress()
				receiver.Progress()
				runtime.Gosched()
			}
			require.NoError(t, sender.Close(ended))
			clear(buf)

			done := false
			op := &fabric.Op{Buf: make([]byte, len(buf)), Done: func(*fabric.Op) { done = true }}
			for done = receiver.Recv(op); !done; runtime.Gosched() {
				receiver.Progress()
			}
			require.ErrorIs(t, op.Err, fabric.ErrPeerFailed)
			require.NoError(t, receiver.Close(ended))
		})
	}
}
