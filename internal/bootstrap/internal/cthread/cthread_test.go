package cthread_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/internal/bootstrap/internal/cthread"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAnAbandonedCallHoldsUpTheNext(t *testing.T) {
	thread := cthread.Start("test")
	defer thread.Stop()
	release := make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, thread.Call(ctx, func() error {
		cancel()
		<-release
		return nil
	}), context.Canceled)

	next := func() error { return io.EOF }
	ctx, cancel = context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, thread.Call(ctx, next), context.DeadlineExceeded)
	close(release)
	assert.ErrorIs(t, thread.Call(t.Context(), next), io.EOF)
}

func TestNoCallRunsAfterStop(t *testing.T) {
	for range 100 {
		thread := cthread.Start("test")
		thread.Stop()
		require.EqualError(t, thread.Call(t.Context(), func() error { return io.EOF }), "the test session has ended")
	}
}

func TestFinishLeavesAStuckCallBehind(t *testing.T) {
	thread, stuck := cthread.Start("test"), make(chan struct{})
	defer close(stuck)
	ctx, cancel := context.WithCancel(t.Context())
	err := thread.Call(ctx, func() error {
		cancel()
		<-stuck
		return nil
	})
	assert.ErrorIs(t, err, context.Canceled)
	assert.NoError(t, thread.Finish(t.Context(), func() error { return assert.AnError }))
	assert.ErrorIs(t, cthread.Start("test").Finish(t.Context(), func() error { return assert.AnError }), assert.AnError)
}
