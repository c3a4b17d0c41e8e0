package shm

// Cache hints, all of which [Config.CacheHints] turns off.
//
// A sender learns from timed writes, or trials, whether its receiver's core is near or far: see
// package cacheline. To a far one it writes long payloads with streaming stores, and when a frame
// comes from a far peer, it prefetches the lines for the reply at once.
//
// At any distance, a sender prefetches the lines of the next frame of a burst, and keeps the
// link's [link.PrefetchHint] for the next frame that is sent alone. After a frame of a few lines
// that is sent alone, it polls all the lines of an answer as long. Nothing is prefetched for a
// payload that overwrites its lines without fetching them.

import (
	"time"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
)

const (
	// Of every shortPeriod short payloads that are sent alone, one is a trial.
	shortPeriod = 256
	// The receiver is far if a short write, together with one reading of the clock, takes longer
	// than farWrite. That is also about how long a program takes to reply.
	farWrite = 130 * time.Nanosecond
	// maxPrefetched is about as many bytes as a core can prefetch at once.
	maxPrefetched = 8 * lineSize
	// A receiver reads ahead only past a payload shorter than readAheadLimit. After a longer one, the
	// sender is likely to be writing there.
	readAheadLimit = 2 << 10
)

// tuning is the part of a conn that chooses its cache hints.
type tuning struct {
	writer      cacheline.Writer
	far         cacheline.Predictor
	shortWrites uint // short payloads that have been sent alone

	// replySize is the size of payload that we expect to send when the peer's next frame
	// has come, or noReply. In a ping-pong, that is the size that we sent last.
	replySize int

	// polledLines is how many lines of the peer's next frame to poll, besides the first.
	polledLines int
}

// Values of replySize for which no reply is expected.
const (
	noReply      = -1
	unprefetched = -2 // nor does the next frame gain by a prefetch of its first line
)

// timeShortWrite writes a short payload as a trial of the receiver's distance.
func (c *conn) timeShortWrite(h link.Header, payload []byte) {
	start := cacheline.Clock()
	c.out.draftShort(h, payload).publish()
	c.fence.StoreLoad()
	c.far.Vote(cacheline.Clock()-start > farWrite)
}

// replyLines returns how many lines to prefetch for the next frame that is sent alone.
func (t *tuning) replyLines() int {
	if t.replySize == unprefetched {
		return 0
	}
	return int(linesFor(min(t.replySize, maxPrefetched)))
}

// noteArrival follows the look that has found a frame.
func (c *conn) noteArrival() {
	c.polledLines = 0
	if c.replySize >= 0 && c.far.Predicts() {
		c.prefetchReply()
	}
}

// prefetchReply lets the lines for the expected reply cross while the program makes it.
// It skips a reply that will be a trial, which a prefetch would make look near.
func (c *conn) prefetchReply() {
	if (c.shortWrites+1)%shortPeriod != 0 || c.replySize > shortPayload {
		cacheline.PrefetchForWrite(c.out.nextAddress(), c.replyLines())
	}
	c.replySize = noReply
}

// expectPayload prepares for the peer's next frame to have one of this size.
func (t *tuning) expectPayload(size int) {
	t.polledLines = cacheline.PolledWithFlag(int(linesFor(size)) - 1)
}

// prefetchPayload follows a poll that has found no frame.
func (c *conn) prefetchPayload() { cacheline.Prefetch(c.in.nextAddress()+lineSize, c.polledLines) }
