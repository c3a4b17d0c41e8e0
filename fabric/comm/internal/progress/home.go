package progress

// Home cores. The kernel is slow to even out processes that keep yielding to each other, and a
// rank changes thread when it sleeps, and with that perhaps core, which costs it its caches. So when
// a job oversubscribes its one host, each rank has a home core, to which it keeps returning while
// the job is busy. It is never bound there, so the kernel still balances ranks that compute.

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

// homeCheckTime is how often a waiter looks which core it is on.
const homeCheckTime = 200 * time.Microsecond

// A home is a rank's core. The zero value is none.
type home struct {
	core int
	// If crowd ranks want to run, every core is the home of one. With fewer, going home might leave a
	// core idle. The kernel's count has the host's other threads too.
	crowd     int
	checkedAt time.Duration
}

func newHome(cfg Config) home {
	return home{core: host.NthAllowedCore(cfg.Rank), crowd: cfg.Ranks - cfg.Ranks/runtime.NumCPU() + 1}
}

// visit moves a waiter's thread home, if it is time to look and that is worth it.
func (h *home) visit(now time.Duration) {
	if h.crowd == 0 || now-h.checkedAt < homeCheckTime {
		return
	}
	h.checkedAt = now
	if host.Core() != h.core && host.Runnable() >= h.crowd {
		host.ReturnTo(h.core)
	}
}
