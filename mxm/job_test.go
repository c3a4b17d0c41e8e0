//go:build mxm && linux && cgo

package mxm_test

// These tests need the model of the library: run build/models/mxm/test.

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/mxm"
)

// large is past the model's eager limit.
const large = 1 << 20

func configOf(s bootstrap.Session) fabric.Config {
	id := s.Identity()
	return fabric.Config{
		Rank: id.Rank, Size: id.Size, LocalSize: id.LocalSize, Secret: id.Secret, Bootstrap: s,
		Wake: func() {}, Failed: func(*fabric.PeerError) {}, Logger: slog.New(slog.DiscardHandler),
	}
}

// A job is fabrics in this process, all driven by the test's goroutine.
type job []fabric.Fabric

// openJob closes the job when the test ends. Adjust may be nil.
func openJob(t *testing.T, n int, adjust func(*fabric.Config)) job {
	j, err := tryOpen(t, n, adjust)
	require.NoError(t, err)
	t.Cleanup(func() { j.close(t) })
	return j
}

func tryOpen(t *testing.T, n int, adjust func(*fabric.Config)) (job, error) {
	j, errs := make(job, n), make([]error, n)
	var wg sync.WaitGroup
	for i, s := range bootstrap.Local(n) {
		cfg := configOf(s)
		if adjust != nil {
			adjust(&cfg)
		}
		wg.Go(func() { j[i], errs[i] = mxm.Open(t.Context(), cfg) })
	}
	wg.Wait()
	return j, errors.Join(errs...)
}

func (j job) close(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
	defer cancel()
	var wg sync.WaitGroup
	for _, f := range j {
		wg.Go(func() { assert.NoError(t, f.Close(ctx)) })
	}
	wg.Wait()
}

func (j job) until(t *testing.T, cond func() bool) {
	t.Helper()
	for start := time.Now(); !cond(); time.Sleep(10 * time.Microsecond) {
		require.Less(t, time.Since(start), time.Minute, "the job has hung")
		for _, f := range j {
			f.Progress()
		}
	}
}

func (j job) wait(t *testing.T, qs ...*request) {
	t.Helper()
	for _, q := range qs {
		j.until(t, func() bool { return q.done })
	}
}

// succeed waits for requests that must not fail.
func (j job) succeed(t *testing.T, qs ...*request) {
	t.Helper()
	j.wait(t, qs...)
	for _, q := range qs {
		require.NoError(t, q.Err)
	}
}

type request struct {
	fabric.Op
	done bool
}

func start(method func(*fabric.Op) bool, e fabric.Envelope, buf []byte) *request {
	q := &request{Op: fabric.Op{Envelope: e, Buf: buf}}
	q.Done = func(*fabric.Op) { q.done = true }
	q.done = method(&q.Op)
	return q
}

func peer(rank int) fabric.Envelope { return fabric.Envelope{Peer: rank} }

func quit(t *testing.T, f fabric.Fabric) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, f.Close(ended))
}
