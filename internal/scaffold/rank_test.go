package scaffold

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

// newRank returns rank 0 of 2, and the failures that its caller has been told of.
func newRank() (*Rank, *[]*fabric.PeerError) {
	r, failures := new(Rank), new([]*fabric.PeerError)
	r.Init("test", fabric.Config{
		Size: 2, Wake: func() {}, Logger: slog.New(slog.DiscardHandler),
		Failed: func(err *fabric.PeerError) { *failures = append(*failures, err) },
	})
	return r, failures
}

func TestClosingRankCompletesNothing(t *testing.T) {
	r, _ := newRank()
	calls := 0
	op := &fabric.Op{Done: func(*fabric.Op) { calls++ }}
	r.Complete(nil)
	r.Complete(op)
	r.Closing = true
	r.Complete(op)
	require.Equal(t, 1, calls)
}

func TestSentListsTheModesThatWereUsed(t *testing.T) {
	r, _ := newRank()
	require.Empty(t, r.Sent())
	r.CountSend(&fabric.Op{Flags: fabric.Sync | fabric.More, Buf: make([]byte, 3)})
	r.CountSend(&fabric.Op{Flags: fabric.Sync, Buf: make([]byte, 4)})
	require.Equal(t, []fabric.Traffic{{Link: "test", Protocol: "synchronous", Messages: 2, Bytes: 7}}, r.Sent())
}
