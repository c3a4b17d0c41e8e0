package core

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
// have a core to itself, so yielding helps nobody, yet its spinning uses up the quota that
// its peers share.
const quotaSpin = 20 * time.Microsecond

// maxRanksPerCore is the most ranks to a core that get a spare processor. Past it a round
// of the kernel's time slices is longer than Go's wait to preempt, and the spare threads
// are a tenth of the cost of starting the job.
const maxRanksPerCore = 8

// progressConfig says how a rank polls. Ranks that are goroutines share a process, which
// is not theirs to change.
func progressConfig(cfg *Config, id bootstrap.Identity, isGoroutine bool) progress.Config {
	pace := progress.Config{Spin: cfg.Settings.Spin, NewTimer: progress.NewGoTimer}
	if isGoroutine {
		if id.Size > runtime.GOMAXPROCS(0) {
			pace.Sharing = progress.OversubscribedProcess
		}
		return pace
	}
	pace.NewTimer = progress.NewSystemTimer
	pace.Exits = cfg.Exits
	pace.SpareProcessor = host.LacksProcessor()
	if host.Oversubscribed(id.LocalSize) {
		pace.Sharing = progress.OversubscribedHost
		pace.RanksPerCore = host.RanksPerCore(id.LocalSize)
		if id.LocalSize == id.Size && id.Size > runtime.NumCPU() { // and not just over a quota
			pace.Rank, pace.Ranks = id.Rank, id.Size
		}
		coresNeeded := (id.LocalSize + maxRanksPerCore - 1) / maxRanksPerCore
		pace.SpareProcessor = pace.SpareProcessor && !host.Oversubscribed(coresNeeded)
	}
	if host.OverQuota(id.LocalSize) && !settings.Given("WEFT_SPIN") {
		pace.Spin = quotaSpin
	}
	return pace
}

// IsOversubscribed reports whether this rank's host, or its process, has more ranks than cores.
func (j *Job) IsOversubscribed() bool { return j.sharing != progress.Dedicated }

// YieldIfOversubscribed lets another rank have this core, if there are more ranks than cores.
func (j *Job) YieldIfOversubscribed() {
	switch j.sharing {
	case progress.OversubscribedProcess:
		runtime.Gosched()
	case progress.OversubscribedHost:
		host.Yield()
	}
}
