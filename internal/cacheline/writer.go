package cacheline

// Cores that share a cache are near. Those on two dies or sockets are far, and a line takes
// several times as long to cross between them. The system does not say which is the case,
// and the scheduler or the hypervisor may change it at any time. So now and then a writer
// times a write, which is called a trial, and suits its writes to the result.

import "time"

const (
	// MinStreamed is the shortest data that can gain by streaming stores.
	MinStreamed = 1 << 10
	// Of every trialPeriod writes of at least that length, two are trials: one for each kind of store.
	trialPeriod = 8
	// settledPeriod takes the place of trialPeriod while the trials agree, since one of the
	// two is a slow write.
	settledPeriod = 512
)

// Stream is the built-in copy, for buffers that do not overlap, and for data that will have left the
// cache before it is read. Where [Copy] would fetch dst's lines, it uses streaming stores.
func Stream(dst, src []byte) int {
	n := min(len(dst), len(src))
	if !mayStream(n) || copyOverwrites(n) {
		return Copy(dst, src)
	}
	stream(dst, src[:n])
	return n
}

// A Writer copies data to memory that another core reads, again and again.
//
// A store to the cache must first make the reader give the line up. So on some processors long data reaches
// a far reader up to three times as fast by streaming stores, which go straight to memory. A Writer tries
// both ways, and uses the faster. Its zero value is ready for use.
type Writer struct {
	count     uint // long writes so far
	streaming Predictor
	cached    float64 // the time for each byte in the latest trial of ordinary stores
	fence     Fence
}

// Copy is the built-in copy, for buffers that are the same or do not overlap.
func (w *Writer) Copy(dst, src []byte) int {
	n := min(len(dst), len(src))
	if !mayStream(n) {
		return Copy(dst, src)
	}
	streamed, trial := w.plan()
	w.count++
	switch {
	case trial:
		w.try(dst, src[:n], streamed)
	case streamed:
		stream(dst, src[:n])
	default:
		return Copy(dst, src)
	}
	return n
}

// try is a write that is timed.
func (w *Writer) try(dst, src []byte, streamed bool) {
	start := Clock()
	if streamed {
		stream(dst, src)
	} else {
		Copy(dst, src)
	}
	w.fence.StoreLoad()
	w.record(streamed, len(src), Clock()-start)
}

// Overwrites reports whether a write of n bytes now replaces lines without fetching them. To
// prefetch those would only slow it.
func (w *Writer) Overwrites(n int) bool {
	return copyOverwrites(n) || mayStream(n) && w.streaming.Predicts()
}

// NeedsSource reports whether the next write of n bytes is to be streamed or timed. Any other data may as
// well be made where it is to go.
func (w *Writer) NeedsSource(n int) bool {
	if !mayStream(n) {
		return false
	}
	streamed, trial := w.plan()
	return streamed || trial
}

func mayStream(n int) bool { return canStream && n >= MinStreamed }

// plan returns how to make the next long write, and whether to time it.
func (w *Writer) plan() (streamed, trial bool) {
	phase := w.count % trialPeriod
	if w.streaming.saturated() {
		phase = w.count % settledPeriod
	}
	if phase < 2 {
		return phase == 1, true
	}
	return w.streaming.Predicts(), false
}

// record takes the result of a trial. Streaming must win by a margin, because it leaves
// the reader to read from memory.
func (w *Writer) record(streamed bool, n int, took time.Duration) {
	cost := float64(took) / float64(n)
	if streamed {
		w.streaming.Vote(1.25*cost < w.cached)
	} else {
		w.cached = cost
	}
}

// A Predictor is a two-bit saturating counter of what trials have found. One trial cannot
// overturn a strong prediction, since any trial may have been interrupted.
type Predictor int

const maxVotes = 2

// Predicts reports whether the next trial is expected to say yes.
func (p Predictor) Predicts() bool { return p > 0 }

func (p Predictor) saturated() bool { return p == maxVotes || p == 1-maxVotes }

// Vote takes the result of a trial.
func (p *Predictor) Vote(yes bool) {
	if yes {
		*p = min(*p+1, maxVotes)
	} else {
		*p = max(*p-1, 1-maxVotes)
	}
}

var epoch = time.Now()

// Clock is for timing a trial. It reads the monotonic clock alone, which is cheaper than time.Now.
func Clock() time.Duration { return time.Since(epoch) }
