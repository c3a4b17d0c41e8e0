package drive

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func newLoop() *Loop {
	l := new(Loop)
	l.Init(func() {})
	return l
}

func never() bool { return false }

func TestPostWakesARankThatDrivesItself(t *testing.T) {
	l := newLoop()
	ran := false
	progress := func() bool {
		full := l.Posted.Full()
		for _, f := range l.Posted.TakeAll() {
			f()
		}
		return full
	}
	arm := func() bool {
		go l.Post(func() { ran = true })
		return true
	}
	require.NoError(t, l.DriveUntil(t.Context(), progress, arm, func() bool { return ran }))
}

func TestDriveDuringPollsUntilTheCallReturns(t *testing.T) {
	l := newLoop()
	polled := make(chan struct{}, 1)
	progress := func() bool {
		if len(polled) == 0 {
			polled <- struct{}{}
		}
		return false
	}
	require.ErrorIs(t, l.DriveDuring(t.Context(), progress, never, func() error {
		<-polled
		return io.EOF
	}), io.EOF)
}

func TestDriveDuringLeavesABlockedCallWhenItsContextEnds(t *testing.T) {
	l := newLoop()
	ctx, cancel := context.WithCancel(t.Context())
	arm := func() bool {
		cancel()
		return true
	}
	require.ErrorIs(t, l.DriveDuring(ctx, never, arm, func() error {
		<-t.Context().Done()
		return nil
	}), context.Canceled)
	require.ErrorIs(t, l.DriveDuring(ctx, never, never, nil), context.Canceled, "it must not start another")
}
