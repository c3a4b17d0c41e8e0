package progress

// A fabric may hold the tail of a burst of sends until the next poll, which makes a
// stream many times faster. But a halo exchange is a short burst that is followed by
// computing, and its tail would wait for the timer. Programs repeat themselves, so after
// one such burst the next is not held.

import "github.com/weft-hpc/weft/fabric"

// shortBurst is a few more sends than a halo has in three dimensions.
const shortBurst = 32

// burst counts the sends that nobody has waited for.
type burst struct {
	owed   int // since the last poll
	prompt int // how many of a burst go at once, whatever the fabric would choose
}

// DeferFlush notes a send that the caller does not wait for, and returns its flags. The next
// Wait polls even if it has nothing to wait for.
func (d *Driver) DeferFlush() fabric.Flags {
	d.owed++
	if d.owed <= d.prompt {
		return 0
	}
	return fabric.More
}

// FlushDeferred makes the poll that is owed, if any.
func (d *Driver) FlushDeferred() {
	if d.owed > 0 {
		d.settle()
	}
}

func (d *Driver) settle() {
	d.prompt = 0
	d.step()
	d.handOver()
}

// leftToTheTimer notes that the program has made no poll since its latest sends, if any.
func (b *burst) leftToTheTimer() {
	if b.owed > 0 && b.owed <= shortBurst {
		b.prompt = shortBurst
	}
}
