package regcache_test

import (
	"errors"
	"runtime"
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/regcache"
)

// A registration is the handle of the tests' adapter.
type registration struct {
	start, end uintptr
	writable   bool
	gone       bool
}

func addressOf(buf []byte) uintptr { return uintptr(unsafe.Pointer(&buf[0])) }

func (r *registration) covers(buf []byte) bool {
	return !r.gone && r.start <= addressOf(buf) && addressOf(buf)+uintptr(len(buf)) <= r.end
}

var errNoRoom = errors.New("no room")

// An adapter is a cache, and the library under it.
type adapter struct {
	*regcache.Cache[*registration]
	t          require.TestingT
	room       int // for more registrations
	registered int
	posted     chan func()
}

func newAdapter(t require.TestingT, maxBytes, maxCount int) *adapter {
	a := &adapter{t: t, room: 1 << 20, posted: make(chan func(), 1<<10)}
	a.Cache = regcache.New(regcache.Config[*registration]{
		MaxBytes: maxBytes, MaxCount: maxCount,
		Post: func(f func()) { a.posted <- f },
		Register: func(buf []byte, writable bool) (*registration, error) {
			if a.registered == a.room {
				return nil, errNoRoom
			}
			a.registered++
			return &registration{start: addressOf(buf), end: addressOf(buf) + uintptr(len(buf)), writable: writable}, nil
		},
		Deregister: func(r *registration) {
			require.False(t, r.gone, "deregistered twice")
			r.gone = true
			a.registered--
		},
	})
	return a
}

// transfer uses buf once, as a send does.
func (a *adapter) transfer(buf []byte) *registration {
	e, err := a.Acquire(buf, false)
	require.NoError(a.t, err)
	require.True(a.t, e.Handle.covers(buf))
	require.Equal(a.t, addressOf(buf), e.Handle.start+uintptr(e.Offset(buf)))
	a.Release(e)
	runtime.KeepAlive(buf)
	return e.Handle
}

const size = 1 << 20

var global [size]byte

func TestALiveBufferIsRegisteredOnce(t *testing.T) {
	for name, buf := range map[string][]byte{"heap": make([]byte, size), "global": global[:]} {
		a := newAdapter(t, 2*size, 8)
		first := a.transfer(buf[8:])
		assert.True(t, first.writable, name)
		debug.FreeOSMemory()
		assert.Same(t, first, a.transfer(buf[8:]), name)
		assert.Same(t, first, a.transfer(buf[100:200]), name)

		whole := a.transfer(buf)
		assert.True(t, first.gone, "%s: the whole supersedes its part", name)
		assert.Same(t, whole, a.transfer(buf[8:]), name)
		assert.Equal(t, fabric.Registrations{Made: 2, Reused: 3, Bytes: size}, a.Stats(), name)
	}
}

// The calls that report a collection are never run here, so only the weak pointer protects.
func TestAFreshBufferAtAReusedAddressIsRegisteredAgain(t *testing.T) {
	a := newAdapter(t, 1<<30, 100)
	seen, reused := map[uintptr]*registration{}, 0
	for range 20 {
		r := a.transfer(make([]byte, size))
		if old := seen[r.start]; old != nil {
			reused++
			assert.True(t, old.gone)
		}
		seen[r.start] = r
		debug.FreeOSMemory()
	}
	require.Positive(t, reused, "no address was reused, so this shows nothing")
	assert.Zero(t, a.Stats().Reused)
}

func TestACollectedBufferIsDeregistered(t *testing.T) {
	a := newAdapter(t, 1<<30, 100)
	r := a.transfer(make([]byte, size))
	require.False(t, r.gone)
	runtime.GC()
	(<-a.posted)()
	assert.True(t, r.gone)
	assert.Zero(t, a.Stats().Bytes)
}

func TestTheLeastRecentlyUsedIsEvicted(t *testing.T) {
	for name, a := range map[string]*adapter{"bytes": newAdapter(t, 2*size, 100), "count": newAdapter(t, 100*size, 2)} {
		bufs := [][]byte{make([]byte, size), make([]byte, size), make([]byte, size)}
		first, second := a.transfer(bufs[0]), a.transfer(bufs[1])
		a.transfer(bufs[0])
		a.transfer(bufs[2])
		assert.False(t, first.gone, name)
		assert.True(t, second.gone, name)
		assert.Equal(t, fabric.Registrations{Made: 3, Reused: 1, Evicted: 1, Bytes: 2 * size}, a.Stats(), name)
		runtime.KeepAlive(bufs)
	}
}

func TestABufferOverTheLimitEvictsNothing(t *testing.T) {
	a := newAdapter(t, size-1, 8)
	small := a.transfer(global[:100])
	assert.True(t, a.transfer(make([]byte, size)).gone)
	assert.False(t, small.gone)
}

func TestARefusalEvictsWhatIsIdle(t *testing.T) {
	a := newAdapter(t, size, 8)
	a.room = 1
	idle := a.transfer(global[:100])
	busy, err := a.Acquire(global[100:200], true)
	require.NoError(t, err)
	assert.True(t, idle.gone)

	_, err = a.Acquire(global[200:300], true)
	require.ErrorIs(t, err, errNoRoom)
	assert.False(t, busy.Handle.gone)
	assert.Equal(t, fabric.Registrations{Made: 2, Failed: 1, Evicted: 1, Bytes: 100}, a.Stats())
}

// Whatever the order of calls, a registration in use stays, the limits hold for the rest, and
// Close leaves nothing.
func TestRandomUse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		maxBytes, maxCount := rapid.IntRange(0, 100).Draw(t, "bytes"), rapid.IntRange(0, 6).Draw(t, "count")
		a := newAdapter(t, maxBytes, maxCount)
		type use struct {
			entry *regcache.Entry[*registration]
			buf   []byte
		}
		var uses []use
		object := make([]byte, 64)
		t.Repeat(map[string]func(*rapid.T){
			"acquire": func(t *rapid.T) {
				start := rapid.IntRange(0, len(object)-1).Draw(t, "start")
				buf := object[start:rapid.IntRange(start+1, len(object)).Draw(t, "end")]
				e, err := a.Acquire(buf, true)
				require.NoError(t, err)
				uses = append(uses, use{e, buf})
				if len(buf) <= maxBytes && maxCount > 0 {
					made := a.Stats().Made
					a.transfer(buf)
					require.Equal(t, made, a.Stats().Made, "it missed a buffer that is in use")
				}
			},
			"release": func(t *rapid.T) {
				for len(uses) > 0 && rapid.Float64Range(0, 1).Draw(t, "more") < 0.8 {
					i := rapid.IntRange(0, len(uses)-1).Draw(t, "which")
					a.Release(uses[i].entry)
					uses = append(uses[:i], uses[i+1:]...)
				}
			},
			"": func(t *rapid.T) {
				for _, u := range uses {
					require.True(t, u.entry.Handle.covers(u.buf))
				}
				if len(uses) == 0 {
					require.LessOrEqual(t, a.registered, maxCount)
					require.LessOrEqual(t, a.Stats().Bytes, maxBytes)
				}
			},
		})
		a.Close()
		require.Zero(t, a.registered)
	})
}

func BenchmarkHit(b *testing.B) {
	a := newAdapter(b, size, regcache.DefaultCount)
	const piece = size / regcache.DefaultCount
	for i := 0; b.Loop(); i = (i + piece) % size {
		e, _ := a.Acquire(global[i:i+piece], true)
		a.Release(e)
	}
}
