package link

// longBurst is a length from which the next burst is expected to be long too.
const longBurst = 16

// A Burst decides which of the frames that may wait for the next poll had better
// do so. The first few between two polls go at once, which spares a halo exchange
// any delay. After a long burst, only the very first does.
type Burst struct {
	frames    int    // since...
	poll      uint64 // ...this poll
	streaming bool   // the burst before was long
}

// Add counts frames that have waited without a call of Holds.
func (b *Burst) Add(frames int) { b.frames += frames }

// Holds counts a frame, and reports whether it should wait. Polls is how many the
// caller has made, and prompt how many frames are a few.
func (b *Burst) Holds(polls uint64, prompt int) bool {
	if b.poll != polls {
		b.poll, b.frames, b.streaming = polls, 0, b.frames >= longBurst
	}
	b.frames++
	return b.frames > prompt || b.streaming && b.frames > 1
}
