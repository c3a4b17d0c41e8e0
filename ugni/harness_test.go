//go:build ugni && linux && cgo

package ugni

import (
	"context"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/settings"
)

const patience = 30 * time.Second

// steer sets one of the model's variables, for the domains made afterwards.
func steer(t *testing.T, name, value string) {
	if os.Getenv("WEFTTEST_UGNI_COOKIE") == "" {
		t.Skip("the test steers the model of build/models/ugni")
	}
	t.Setenv("WEFTTEST_UGNI_"+name, value)
}

func onEachDevice(t *testing.T, f func(t *testing.T)) {
	for _, device := range []string{"aries", "gemini"} {
		t.Run(device, func(t *testing.T) {
			steer(t, "DEVICE", device)
			f(t)
		})
	}
}

// A job is ranks that the test's goroutine drives, in the order that it likes.
type job struct {
	t        *testing.T
	ranks    []*rank
	failures [][]*fabric.PeerError // as each rank was told
	wakeUps  []atomic.Int64        // calls of each rank's Wake
}

// noKeepalive keeps the keepalive check from finding a frame that was otherwise stranded.
var noKeepalive = tuning{frame: frameFor(1), keepalivePeriod: time.Hour, connectTimeout: time.Hour, cacheSize: 1 << 30}

// loadSettings returns the environment's settings, with shared memory on or off.
func loadSettings(t *testing.T, shm bool) settings.Settings {
	set, err := settings.Load()
	require.NoError(t, err)
	set.Shm = shm
	return set
}

// newJob returns ranks that use the device for everything.
func newJob(t *testing.T, n int, tune tuning) *job { return newMixedJob(t, n, 0, tune) }

// newMixedJob returns n ranks, of which the first few share memory, as if they alone were on one node.
func newMixedJob(t *testing.T, n, sharing int, tune tuning) *job {
	j := &job{t: t, ranks: make([]*rank, n), failures: make([][]*fabric.PeerError, n), wakeUps: make([]atomic.Int64, n)}
	var opening sync.WaitGroup
	for i, s := range bootstrap.Local(n) {
		cfg := configOf(s)
		cfg.Wake = func() { j.wakeUps[i].Add(1) }
		cfg.Failed = func(err *fabric.PeerError) { j.failures[i] = append(j.failures[i], err) }
		set := loadSettings(t, i < sharing)
		opening.Go(func() {
			f, err := openTuned(t.Context(), cfg, set, tune)
			assert.NoError(t, err)
			j.ranks[i], _ = f.(*rank)
		})
	}
	opening.Wait()
	require.False(t, t.Failed())
	t.Cleanup(func() {
		for i, r := range j.ranks {
			if r != nil {
				assert.NoError(t, j.leave(i))
			}
		}
	})
	return j
}

// leave closes a rank's fabric without a word to its peers.
func (j *job) leave(i int) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	r := j.ranks[i]
	j.ranks[i] = nil
	return r.Close(ended)
}

// until drives the given ranks, or else all, until cond holds.
func (j *job) until(cond func() bool, ranks ...*rank) {
	j.t.Helper()
	if len(ranks) == 0 {
		ranks = j.ranks
	}
	for start := time.Now(); !cond(); runtime.Gosched() {
		if time.Since(start) > patience {
			j.t.Fatalf("nothing came of %v of polling", patience)
		}
		for _, r := range ranks {
			if r != nil {
				r.Progress()
			}
		}
	}
}

// await drives all ranks until the requests have succeeded.
func (j *job) await(qs ...*request) {
	j.t.Helper()
	for _, q := range qs {
		j.until(q.completed)
		require.NoError(j.t, q.Err)
	}
}

type request struct {
	fabric.Op
	done bool
}

func (q *request) completed() bool { return q.done }

func begin(method func(*fabric.Op) bool, peer int, buf []byte) *request {
	q := &request{Op: fabric.Op{Envelope: fabric.Envelope{Peer: peer}, Buf: buf}}
	q.Done = func(*fabric.Op) { q.done = true }
	q.done = method(&q.Op)
	return q
}

// transmit sends data from one rank to another, and checks that it arrives.
func (j *job) transmit(from, to int, data []byte) {
	j.t.Helper()
	in := begin(j.ranks[to].Recv, from, make([]byte, len(data)))
	j.await(in, begin(j.ranks[from].Send, to, data))
	require.True(j.t, string(data) == string(in.Buf), "a message of %d bytes has changed", len(data))
}

// A window is a region of rank 1, as rank 0 sees it.
type window struct {
	origin *rank
	remote fabric.Remote
	bytes  []byte
}

func (j *job) newWindow(size int) window {
	region, err := j.ranks[1].Alloc(size)
	require.NoError(j.t, err)
	remote, err := j.ranks[0].Attach(1, region.Key)
	require.NoError(j.t, err)
	return window{j.ranks[0], remote, region.Bytes}
}

func (w window) put(buf []byte, offset int) *request {
	return begin(func(op *fabric.Op) bool { return w.origin.Put(op, w.remote, offset) }, 1, buf)
}

func (w window) get(buf []byte, offset int) *request {
	return begin(func(op *fabric.Op) bool { return w.origin.Get(op, w.remote, offset) }, 1, buf)
}

func (w window) flush(peer int) *request { return begin(w.origin.FlushRemote, peer, nil) }

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(b) // it cannot fail
	return b
}
