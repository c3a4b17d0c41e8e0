package bench

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A line is a cache line that ranks 0 and 1 both map. How long it takes to cross between
// their cores sets the pace of most figures, and on a virtual machine it can change
// fourfold from one second to the next.
type line struct {
	*rank
	count *atomic.Int64 // of crossings: rank 0 makes it odd, and rank 1 even
	next  int64         // the count at which this rank's turn comes
	unmap func() error

	loopResult int // keeps the compiler from leaving fixedLoop out
}

// shareLine has rank 0 make a file, which both ranks map.
func (r *rank) shareLine() (*line, error) {
	l := &line{rank: r, next: int64(r.id)}
	if r.id == 1 {
		path, _, err := comm.RecvValue[string](r.ctx, r.world, 0, tagLine)
		if err != nil {
			return nil, err
		}
		if l.count, l.unmap, err = mapWord(path); err != nil {
			return nil, err
		}
		return l, r.signal(0)
	}
	file, err := os.CreateTemp("", "weft-bench")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // only a temporary file is at stake
	if err := errors.Join(file.Truncate(word), file.Close()); err != nil {
		return nil, err
	}
	if l.count, l.unmap, err = mapWord(file.Name()); err != nil {
		return nil, err
	}
	if err := comm.SendValue(r.ctx, r.world, file.Name(), 1, tagLine); err != nil {
		return nil, err
	}
	return l, r.await(1)
}

// timeCores returns the nanoseconds that the line takes from one rank's core to the other's, and
// on rank 0 those that the slower core takes for a fixed loop.
func (l *line) timeCores() (crossing, loop float64, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	release, err := l.takeOwnCore()
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, release()) }()

	const roundTrips = 100
	batch, err := medianTime(func() error { return l.pass(roundTrips) })
	if err != nil {
		return 0, 0, err
	}
	loop, err = l.timeFixedLoop()
	return batch / (2 * roundTrips), loop, err
}

// medianTime returns the nanoseconds that f takes, leaving out calls that were interrupted.
func medianTime(f func() error) (float64, error) {
	var times [15]time.Duration
	for i := range times {
		start := time.Now()
		if err := f(); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times[:])
	return float64(times[len(times)/2]), nil
}

// timeFixedLoop returns on rank 0 the longer of the two ranks' times.
func (l *line) timeFixedLoop() (float64, error) {
	own, err := medianTime(l.fixedLoop)
	if err != nil {
		return 0, err
	}
	times := []float64{own}
	if l.id == 1 {
		return 0, comm.Send(l.ctx, l.world, times, 0, tagLine)
	}
	_, err = comm.Recv(l.ctx, l.world, times, 1, tagLine)
	return max(own, times[0]), err
}

// fixedLoop keeps all of a core's adders busy. So it slows down, as a library's own code does,
// while something else runs on the core's other hardware thread.
func (l *line) fixedLoop() error {
	var a, b, c, d, e, f int
	for i := range 4096 {
		a, b, c, d, e, f = a+i, b^i, c-i, d+a, e^b, f-c
	}
	l.loopResult = d + e + f
	return nil
}

// takeOwnCore keeps rank 0's thread on its core, and rank 1's off it, until release is called.
func (l *line) takeOwnCore() (release func() error, err error) {
	core := []int{currentCore()}
	if l.id == 0 {
		if err := comm.Send(l.ctx, l.world, core, 1, tagLine); err != nil {
			return nil, err
		}
		if err := l.await(1); err != nil {
			return nil, err
		}
		return confine(func(c int) bool { return c == core[0] })
	}
	if _, err := comm.Recv(l.ctx, l.world, core, 0, tagLine); err != nil {
		return nil, err
	}
	if err := l.signal(0); err != nil {
		return nil, err
	}
	return confine(func(c int) bool { return c != core[0] })
}

// lineSpins is how many loads a rank makes before it yields, in case the two have only one core.
const lineSpins = 1 << 14

// pass waits for this rank's turn and gives the other its own, so many times.
func (l *line) pass(times int) error {
	for range times {
		for spins := 1; l.count.Load() != l.next; spins++ {
			if spins%lineSpins != 0 {
				continue
			}
			if err := l.ctx.Err(); err != nil {
				return err
			}
			yield()
		}
		l.count.Store(l.next + 1)
		l.next += 2
	}
	return nil
}
