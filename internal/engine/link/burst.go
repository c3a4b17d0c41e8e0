package link

// After a burst of at least longBurst frames, the next is expected to be long too.
const longBurst = 16

// A Burst decides which frames to hold for a batch, of those that may wait for the next
// poll. A burst is the frames between two polls. Its first few go at once, which spares a
// halo exchange any delay. If the burst before was long, only the very first does.
type Burst struct {
	frames int    // in the current burst
	poll   uint64 // the number of the poll that the current burst follows
	before int    // frames in the burst before
}

// Add counts frames that the caller has held without asking Holds.
func (b *Burst) Add(frames int) { b.frames += frames }

// SeemsSingle reports whether the current burst has had one frame, and the burst before had no more.
func (b *Burst) SeemsSingle() bool { return b.frames == 1 && b.before <= 1 }

// Holds counts a frame, and reports whether to hold it. polls is how many polls the caller
// has made, and prompt is how many frames of a burst should go at once.
func (b *Burst) Holds(polls uint64, prompt int) bool {
	if b.poll != polls {
		b.poll, b.frames, b.before = polls, 0, b.frames
	}
	b.frames++
	return b.frames > prompt || b.before >= longBurst && b.frames > 1
}
