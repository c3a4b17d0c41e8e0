package scaffold

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func never() bool { return false }

func TestPostWakesARankThatDrivesItself(t *testing.T) {
	r, _ := newRank()
	ran := false
	progress := func() bool {
		full := r.InboxFull()
		r.ReadInbox()
		return full
	}
	arm := func() bool {
		go r.Post(func() { ran = true })
		return true
	}
	require.NoError(t, r.DriveUntil(t.Context(), progress, arm, func() bool { return ran }))
}

func TestDriveDuringPollsUntilTheCallReturns(t *testing.T) {
	r, _ := newRank()
	polled := make(chan struct{}, 1)
	progress := func() bool {
		if len(polled) == 0 {
			polled <- struct{}{}
		}
		return false
	}
	require.ErrorIs(t, r.DriveDuring(t.Context(), progress, never, func() error {
		<-polled
		return io.EOF
	}), io.EOF)
}

func TestDriveDuringLeavesABlockedCallWhenItsContextEnds(t *testing.T) {
	r, _ := newRank()
	ctx, cancel := context.WithCancel(t.Context())
	arm := func() bool {
		cancel()
		return true
	}
	require.ErrorIs(t, r.DriveDuring(ctx, never, arm, func() error {
		<-t.Context().Done()
		return nil
	}), context.Canceled)
	require.ErrorIs(t, r.DriveDuring(ctx, never, never, nil), context.Canceled, "it must not start another")
}
