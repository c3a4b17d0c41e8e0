package progress

import "time"

// A breath counts the useful polls until a busy rank yields, about every
// millisecond, without reading the clock for each.
//
// Go's monitor preempts a goroutine that has run for 10 ms. If that is then inside
// C, the monitor takes its processor away, and goes back to waking every 20 µs for
// a while, on a core that a rank wants. On UCX that takes a tenth of the speed.
type breath struct {
	length int
	taken  time.Duration // the clock at the last
}

const (
	breathTime = time.Millisecond
	maxBreath  = 4096
)

// next takes a breath, and returns how many polls it lasts.
func (b *breath) next() int {
	now := clock()
	if took := now - b.taken; took < breathTime {
		b.length = min(2*b.length+1, maxBreath)
	} else {
		b.length = int(time.Duration(b.length) * breathTime / took)
	}
	b.taken = now
	return b.length
}
