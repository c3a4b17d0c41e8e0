package shm

// Cache hints, all of which [Config.CacheHints] turns off.
//
// Cores that share a cache are near. Those on two dies or sockets are far, and a line takes
// several times as long to cross between them. The system does not say which is the case,
// and the scheduler or the hypervisor may change it at any time. So now and then a sender
// times a write, which is called a trial, and suits its writes to the result:
//
//   - A large payload reaches a far receiver up to three times as fast by streaming stores,
//     which go straight to memory. An ordinary store must first take its line back from the
//     receiver's cache. The sender tries both ways, and uses the faster.
//   - When a frame comes from a far peer, the lines for the reply are prefetched at once.
//
// At any distance, a sender prefetches the lines of the next frame of a burst, and keeps the
// link's [link.PrefetchHint] for the next frame that is sent alone. After a frame of a few lines
// that is sent alone, it polls all the lines of an answer as long.

import (
	"time"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
)

const (
	// minStreamed is the smallest payload that can gain by streaming stores.
	minStreamed = 1 << 10
	// Of every largePeriod payloads of at least that size, two are trials: one for each
	// kind of store. Of every shortPeriod short payloads that are sent alone, one is.
	largePeriod, shortPeriod = 64, 256
	// settledPeriod takes the place of largePeriod while the trials agree, since one of the
	// two is a slow write.
	settledPeriod = 4 * largePeriod
	// The receiver is far if a short write, together with one reading of the clock, takes longer
	// than farWrite. That is also about how long a program takes to reply.
	farWrite = 130 * time.Nanosecond
	// maxPrefetched is about as many bytes as a core can prefetch at once.
	maxPrefetched = 8 * lineSize
)

// A predictor is a two-bit saturating counter of what trials have found. One trial cannot
// overturn a strong prediction, since any trial may have been interrupted.
type predictor int

const maxVotes = 2

func (p predictor) predicts() bool { return p > 0 }

func (p predictor) saturated() bool { return p == maxVotes || p == 1-maxVotes }

func (p *predictor) vote(yes bool) {
	if yes {
		*p = min(*p+1, maxVotes)
	} else {
		*p = max(*p-1, 1-maxVotes)
	}
}

// A storeChoice decides whether large payloads are written with streaming stores.
type storeChoice struct {
	count     uint // large payloads so far
	streaming predictor
	cached    float64 // the time for each byte in the latest trial of ordinary stores
}

// next returns how to write the next large payload, and whether to time it.
func (s *storeChoice) next() (streamed, trial bool) {
	s.count++
	phase := s.count % largePeriod
	if s.streaming.saturated() {
		phase = s.count % settledPeriod
	}
	if phase < 2 {
		return phase == 1, true
	}
	return s.streaming.predicts(), false
}

// copiesNext reports whether the next large payload will be streamed or timed.
func (s *storeChoice) copiesNext() bool {
	ahead := *s
	streamed, trial := ahead.next()
	return streamed || trial
}

// record takes the result of a trial. Streaming must win by a margin, because it leaves
// the receiver to read from memory.
func (s *storeChoice) record(streamed bool, size int, took time.Duration) {
	cost := float64(took) / float64(size)
	if streamed {
		s.streaming.vote(1.25*cost < s.cached)
	} else {
		s.cached = cost
	}
}

// tuning is the part of a conn that chooses its cache hints.
type tuning struct {
	stores      storeChoice
	far         predictor
	shortWrites uint // short payloads that have been sent alone

	// replySize is the size of payload that we expect to send when the peer's next frame
	// has come, or noReply. In a ping-pong, that is the size that we sent last.
	replySize int

	// polledLines is how many lines of the peer's next frame to poll, besides the first.
	polledLines int
}

const noReply = -1

// mayStream reports whether a payload of this size is left to the conn's storeChoice.
func (c *conn) mayStream(size int) bool {
	return canStream && size >= minStreamed && c.link.cfg.CacheHints
}

var epoch = time.Now()

// clock reads the monotonic clock alone, which is cheaper than time.Now.
func clock() time.Duration { return time.Since(epoch) }

// timeShortWrite writes a short payload as a trial of the receiver's distance.
func (c *conn) timeShortWrite(h link.Header, payload []byte) {
	start := clock()
	c.out.draftShort(h, payload).publish()
	c.fence.StoreLoad()
	c.far.vote(clock()-start > farWrite)
}

// replyLines returns how many lines to prefetch for the next frame that is sent alone.
func (t *tuning) replyLines() int { return int(linesFor(min(t.replySize, maxPrefetched))) }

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
