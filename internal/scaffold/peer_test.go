package scaffold

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/oob/liveness"
)

func TestFailureKeepsItsFirstCauseAndIsReportedOnce(t *testing.T) {
	r, failures := newRank()
	p := &Peer{Rank: 1}
	require.ErrorIs(t, r.MarkFailed(p, io.EOF), io.EOF)
	require.ErrorIs(t, r.MarkFailed(p, io.ErrClosedPipe), io.EOF)
	require.Equal(t, []*Peer{p}, r.ToPurge)
	require.Empty(t, *failures)

	r.MarkPurged(p)
	r.MarkPurged(p)
	require.Len(t, *failures, 1)
}

func TestPeerThatClosedInOrderIsNotReported(t *testing.T) {
	r, failures := newRank()
	p := &Peer{Rank: 1, Reason: liveness.Left}
	require.Error(t, r.MarkFailed(p, liveness.Left))
	r.MarkPurged(p)
	require.True(t, p.Purged)
	require.Empty(t, *failures)
}
