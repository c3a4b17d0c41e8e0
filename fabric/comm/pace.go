package comm

// How a rank shares its cores with its program, and with the other ranks of its host.

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/settings"
)

// quotaSpin is about what it costs to sleep and be woken. Under a CPU quota a waiter may
// have a core to itself, so yielding frees nothing, yet it spends its peers' time.
const quotaSpin = 20 * time.Microsecond

// mostPerCore is the most ranks to a core that get a spare processor. Past it a round of
// the kernel's time slices is longer than Go's wait to preempt, and the spare threads are
// a tenth of the cost of starting the job.
const mostPerCore = 8

// processPace is for a rank that is a process.
func processPace(cfg jobConfig, id bootstrap.Identity) progress.Config {
	pace := progress.Config{Spin: cfg.settings.Spin, NewTimer: progress.NewSystemTimer, Exits: cfg.exits}
	pace.SpareProcessor = host.LacksProcessor()
	if host.Crowded(id.LocalSize) {
		pace.Sharing, pace.Spread, pace.Rank = progress.OversubscribedHost, id.LocalSize == id.Size, id.Rank
		coresNeeded := (id.LocalSize + mostPerCore - 1) / mostPerCore
		pace.SpareProcessor = pace.SpareProcessor && !host.Crowded(coresNeeded)
	}
	if host.OverQuota(id.LocalSize) && !settings.Given("WEFT_SPIN") {
		pace.Spin = quotaSpin
	}
	return pace
}

// goroutinePace is for ranks that share a process, which is not theirs to change.
func goroutinePace(set settings.Settings, ranks int) progress.Config {
	pace := progress.Config{Spin: set.Spin, NewTimer: progress.NewGoTimer}
	if ranks > runtime.GOMAXPROCS(0) {
		pace.Sharing = progress.OversubscribedProcess
	}
	return pace
}
