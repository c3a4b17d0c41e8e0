package verbs

import (
	"runtime"
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
)

// requireRegisteredOnce repeats a step, in which each rank uses that many buffers.
func (p pair) requireRegisteredOnce(times, buffers int, step func()) {
	p.transfer(make([]byte, mebibyte)) // the library registers buffers of its own as it connects
	before := p.job.Stats().Registrations
	counted := p.deviceCount(func() {
		for range times {
			step()
		}
	})
	after := p.job.Stats().Registrations
	p.Logf("%d steps made %d registrations on the device; this rank's counters went from %+v to %+v", times, counted, before, after)
	require.LessOrEqual(p, counted, 2*(buffers+1)) // and it may grow a pool of them
	require.LessOrEqual(p, after.Made-before.Made, int64(buffers))
	if p.rank == 0 { // a receiver may copy instead
		require.Greater(p, after.Reused, before.Reused)
	}
}

func TestReusedBufferIsRegisteredOnce(t *testing.T) {
	sends := 1000
	if testing.Short() {
		sends = 20
	}
	onPair(t, func(p pair) {
		buf := make([]byte, mebibyte)
		p.requireRegisteredOnce(sends, 1, func() { p.transfer(buf) })
	})
}

// A fabric may fetch a message of this size before its receive is posted, into a buffer of its own.
// It keeps such buffers in a pool for each processor.
func TestEarlyMessagesShareARegistration(t *testing.T) {
	onPair(t, func(p pair) {
		buf := make([]byte, mebibyte/4)
		p.requireRegisteredOnce(20, runtime.GOMAXPROCS(0), func() {
			if p.rank == 1 {
				_, err := comm.Probe(p.Context(), p.world, 0, 0)
				require.NoError(p, err)
			}
			p.transfer(buf)
			p.barrier()
		})
	})
}

func TestPersistentRequestIsRegisteredOnce(t *testing.T) {
	onPair(t, func(p pair) {
		send := comm.SendInit(p.world, make([]byte, mebibyte/2), p.other, 0)
		recv := comm.RecvInit(p.world, make([]byte, mebibyte/2), p.other, 0)
		p.requireRegisteredOnce(20, 2, func() {
			require.NoError(p, comm.StartAll(recv, send))
			require.NoError(p, comm.FinishAll(p.Context(), recv, send))
		})
	})
}

func TestWindowIsRegisteredOnce(t *testing.T) {
	onPair(t, func(p pair) {
		w, err := comm.NewWindow[byte](p.Context(), p.world, mebibyte/2) // too long to be fetched early, into another buffer
		require.NoError(p, err)
		p.requireRegisteredOnce(20, 0, func() { p.transferChecked(w.Local(), 7) })
		require.NoError(p, w.Free(p.Context()))
	})
}

// The first call registers the pieces that it sends and receives, of the buffers and of the scratch.
func TestScratchIsRegisteredOnce(t *testing.T) {
	onPair(t, func(p pair) {
		dst, src := make([]int64, mebibyte/8), make([]int64, mebibyte/8)
		allreduce := func() { require.NoError(p, comm.Allreduce(p.Context(), p.world, dst, src, comm.Sum)) }
		allreduce()
		p.requireRegisteredOnce(20, 0, allreduce)
	})
}

// This is also the control for deviceCount.
func TestNoCacheRegistersEachTransfer(t *testing.T) {
	const sends = 10
	onPair(t, func(p pair) {
		buf := make([]byte, mebibyte/4)
		p.transfer(buf)
		counted := p.deviceCount(func() {
			for range sends {
				p.transfer(buf)
			}
		})
		require.GreaterOrEqual(p, counted, sends)
		require.Zero(p, p.job.Stats().Registrations.Bytes)
	}, "WEFT_REG_CACHE=0")
}

func TestCacheStaysWithinItsSetting(t *testing.T) {
	onPair(t, func(p pair) {
		buffers := make([][]byte, 6)
		for i := range buffers {
			buffers[i] = make([]byte, mebibyte/4)
		}
		for i := range 2 * len(buffers) {
			p.transferChecked(buffers[i%len(buffers)], byte(1+i))
			require.LessOrEqual(p, p.job.Stats().Registrations.Bytes, mebibyte)
		}
		if p.rank == 0 {
			require.Positive(p, p.job.Stats().Registrations.Evicted)
		}
	}, "WEFT_REG_CACHE=1MiB")
}

// transferFresh transfers new buffers until both ranks have had several at an address that they
// have used before. Each round hands a buffer to its argument, and then frees its pages.
func (p pair) transferFresh(round func(use func(buf []byte))) {
	const wanted, mostRounds = 3, 40
	p.barrier() // the library maps its own buffers now, and not where a stale registration would garble them
	seen := map[uintptr]bool{}
	reused, fewest := []int{0}, []int{0}
	for value := byte(1); fewest[0] < wanted; value++ {
		require.Less(p, int(value), mostRounds, "addresses are not being reused")
		round(func(buf []byte) {
			address := uintptr(unsafe.Pointer(&buf[0]))
			if seen[address] {
				reused[0]++
			}
			seen[address] = true
			p.transferChecked(buf, value)
		})
		require.NoError(p, comm.Allreduce(p.Context(), p.world, fewest, reused, comm.Min))
	}
}

func TestStalePagesAfterCollection(t *testing.T) {
	onPair(t, func(p pair) {
		p.transferFresh(func(use func([]byte)) {
			use(make([]byte, mebibyte))
			debug.FreeOSMemory()
		})
	})
}

func TestStalePagesAfterUnmapping(t *testing.T) {
	onPair(t, func(p pair) {
		p.transferFresh(func(use func([]byte)) {
			buf, err := unix.Mmap(-1, 0, mebibyte, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
			require.NoError(p, err)
			use(buf)
			require.NoError(p, unix.Munmap(buf))
		})
	})
}
