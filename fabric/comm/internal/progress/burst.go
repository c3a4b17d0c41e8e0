package progress

// Deferred flushes. A send with the flag fabric.More may stay in the fabric until the
// next poll, which flushes a whole burst at once and makes a stream many times faster.
// But a halo exchange is a short burst that is followed by computing, so its tail would
// wait for the timer. Programs repeat themselves, so once the timer has had to flush a
// short burst, the sends of later ones go at once, until the program flushes one itself.

import "github.com/weft-hpc/weft/fabric"

// shortBurst is a few more sends than a halo has in three dimensions.
const shortBurst = 32

// A burst is the sends since the last poll that nobody has waited for.
type burst struct {
	deferred  int // how many there are
	immediate int // this many at the start of a burst go without fabric.More
}

// DeferFlush notes a send that the caller does not wait for, and returns the flags to
// start it with. The next Wait then polls even if it has nothing to wait for.
func (d *Driver) DeferFlush() fabric.Flags {
	d.burst.deferred++
	if d.burst.deferred <= d.burst.immediate {
		return 0
	}
	return fabric.More
}

// FlushDeferred polls once if DeferFlush has been called since the last poll.
func (d *Driver) FlushDeferred() {
	if d.burst.deferred > 0 {
		d.flushBurst()
	}
}

// flushBurst is apart from FlushDeferred so that the test there is inlined.
func (d *Driver) flushBurst() {
	d.burst.immediate = 0
	d.pollOnce()
	d.armForSleepers()
}

// FlushAndArm is FlushDeferred for a goroutine of the library's that is about to end. The
// program may well be computing, so the fabric is armed without waiting for the timer.
func (d *Driver) FlushAndArm() {
	if d.burst.deferred > 0 {
		d.pollOnce()
	}
	d.arm()
}

// noteTimerExpired has later sends go at once if the program has left a short burst
// unflushed.
func (b *burst) noteTimerExpired() {
	if b.deferred > 0 && b.deferred <= shortBurst {
		b.immediate = shortBurst
	}
}
