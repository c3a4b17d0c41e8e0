package shm

// Cache hints, all of which [Config.CacheHints] turns off.
//
// A sender learns from timed writes, or trials, whether its receiver's core is near or far: see
// package cacheline. To a far one it writes long payloads with streaming stores, and when a frame
// comes from a far peer, it prefetches the start of a long payload, and the lines for the reply, at once.
//
// At any distance, a sender prefetches the lines of the next frame of a burst, and keeps the
// link's [link.PrefetchHint] for the next frame that is sent alone. After a frame of a few lines
// that is sent alone, it polls all the lines of an answer as long. Nothing is prefetched for a
// payload that overwrites its lines without fetching them.
//
// Short frames that are each sent alone, with none from the peer between them, are a stream. Its sender
// prefetches a line ahead. Its trials are reads, since a line that nobody polls is written fast at any distance.

import (
	"time"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
)

const (
	// Of every shortPeriod short payloads that are sent alone and in no stream, one is a trial.
	shortPeriod = 256
	// A stream has a trial once in streamPeriod lines, within which the tail of any ring moves.
	streamPeriod = maxRingSize / lineSize / 4
	// So has a series of long packed payloads, once in packedPeriod of them.
	packedPeriod = 32
	// The receiver is far if a trial, together with one reading of the clock, takes longer
	// than farTrial. That is also about how long a program takes to reply.
	farTrial = 130 * time.Nanosecond
	// maxPrefetched is about as many bytes as a core can prefetch at once.
	maxPrefetched = 8 * lineSize
	// A receiver reads ahead only past a payload shorter than readAheadLimit. After a longer one, the
	// sender is likely to be writing there.
	readAheadLimit = 2 << 10
	// It prefetches up to maxPrefetchedFar bytes of a longer one, if that comes from a far core. A loop that
	// unpacks them would have few lines on their way at once.
	maxPrefetchedFar = 4 << 10
	// A stream's sender prefetches the line that is so many frames ahead. Any further, and the
	// receiver's processor takes it back before it is written.
	nearStreamLead, farStreamLead = 1, 3
)

// tuning is the part of a conn that chooses its cache hints.
type tuning struct {
	writer       cacheline.Writer
	far          cacheline.Predictor
	packedWrites uint // packed payloads that a copy would overwrite the ring with
	shortWrites  uint // short payloads that have been sent alone, and in no stream

	readBeforeSend uint32 // the position in the peer's ring at the last of those
	timedTail      uint32 // what the last timeTailRead read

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
	c.far.Vote(cacheline.Clock()-start > farTrial)
}

// prefetchStream precedes a short frame of a stream.
func (c *conn) prefetchStream() {
	if !c.link.cfg.CacheHints {
		return
	}
	if c.out.next%streamPeriod == 0 {
		c.timeTailRead()
	}
	lead := uint32(nearStreamLead)
	if c.far.Predicts() {
		lead = farStreamLead
	}
	cacheline.PrefetchForWrite(c.out.at(c.out.next+lead).address(), 1)
}

// timeTailRead is a trial that needs no short write. If the ring's tail has moved since it was last read, its line has
// come from the receiver's core. The ring's own copy is left alone, since tailMoved depends on it.
func (c *conn) timeTailRead() {
	start := cacheline.Clock()
	tail := c.out.shared.tail.Load()
	if took := cacheline.Clock() - start; tail != c.out.tail && tail != c.timedTail {
		c.far.Vote(took > farTrial)
	}
	c.timedTail = tail
}

// packsAside reports whether a payload that is not short is best packed beside the ring, and then copied.
// Packing in place fetches each line from the receiver's core. If that is far, it takes longer than a copy that
// overwrites the lines.
func (c *conn) packsAside(size int) bool {
	if c.writer.NeedsSource(size) {
		return true
	}
	if !c.writer.Overwrites(size) {
		return false
	}
	c.packedWrites++
	if c.packedWrites%packedPeriod == 0 {
		c.timeTailRead()
	}
	return c.far.Predicts()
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
