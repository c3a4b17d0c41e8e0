package shm

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/engine/link"
)

type fetchRecorder struct {
	link.Receiver
	results []error
}

func (r *fetchRecorder) Fetched(_ uint64, err error) { r.results = append(r.results, err) }

func TestARankInAnExchangeSharesNoCopy(t *testing.T) {
	const size = maxRead + maxChunk/2
	src := bytes.Repeat([]byte("exchange"), size/8)
	self := ownProcess(t)
	for exchanging, wantReads := range map[bool]int{false: chunkCount(size), true: 2} {
		c, _ := newConn(t)
		fetched, dst := new(fetchRecorder), make([]byte, size)
		c.process, c.receiver, c.link.cfg.CrossCopy = self, fetched, true
		if exchanging {
			c.Expose(src)
		}
		require.True(t, c.Get(1, dst, link.Key{addressOf(src)}))
		reads := 0
		for ; len(fetched.results) == 0; reads++ {
			require.True(t, c.readChunk())
		}
		require.Equal(t, []error{nil}, fetched.results)
		require.Equal(t, wantReads, reads)
		require.True(t, bytes.Equal(src, dst))
	}
}

func TestAllButTheFirstOfSeveralReadersTakeTwoChunksAtOnce(t *testing.T) {
	src := bytes.Repeat([]byte("scatter!"), 2*minChunk/8)
	sender := &Link{cfg: Config{CrossCopy: true}}
	for _, wantReads := range []int{2, 1, 1} {
		key, _ := (&conn{link: sender}).Expose(src)
		c, _ := newConn(t)
		fetched, dst := new(fetchRecorder), make([]byte, len(src))
		c.process, c.receiver = ownProcess(t), fetched
		require.True(t, c.Get(1, dst, key))
		reads := 0
		for ; len(fetched.results) == 0; reads++ {
			require.True(t, c.readChunk())
		}
		require.Equal(t, wantReads, reads)
		require.True(t, bytes.Equal(src, dst))
	}
}

func TestASenderWritesChunksOnlyWhileItMayAssist(t *testing.T) {
	const size = wakeSize / 2 // two chunks
	both := append(bytes.Repeat([]byte("assisted"), size/8), make([]byte, size)...)
	src, dst := both[:size], both[size:]
	c, _ := newConn(t)
	c.out.shared = c.in.shared // so that it is its own sender
	c.process, c.link.cfg.CrossCopy = ownProcess(t), true
	key, _ := c.Expose(src)
	c.startGet(get{dst: dst, src: key[0]})

	c.link.SetAssisting(false)
	require.False(t, c.link.advanceGets())
	require.Zero(t, c.in.shared.get.written.Load())

	c.link.SetAssisting(true)
	require.True(t, c.link.advanceGets())
	require.True(t, bytes.Equal(src[size/2:], dst[size/2:]))
}

func TestAWaitingSenderDoesNotSleepWhileItCanAssist(t *testing.T) {
	const chunks = 4
	both := make([]byte, 2*chunks*maxChunk)
	src, dst := both[:len(both)/2], both[len(both)/2:]
	c, _ := newConn(t)
	c.out.shared = c.in.shared // so that it is its own sender
	c.process, c.link.cfg.CrossCopy = ownProcess(t), true
	key, _ := c.Expose(src)
	require.True(t, c.link.Arm(), "the receiver has not begun")
	c.startGet(get{dst: dst, src: key[0]})

	c.link.SetAssisting(false)
	require.True(t, c.link.Arm(), "the program computes")

	c.link.SetAssisting(true)
	c.closed = true
	require.True(t, c.link.Arm(), "the peer has failed")
	c.closed = false

	for range chunks - 1 {
		require.False(t, c.link.Arm())
		require.True(t, c.link.advanceGets())
	}
	require.True(t, c.link.Arm(), "the first chunk is the receiver's")
}
