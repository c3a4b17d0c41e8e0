package host

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"sync"
)

var ownQuota = sync.OnceValue(func() float64 { return cgroupQuota(os.DirFS("/")) })

// cgroupQuota returns how many cores' worth of time the process's cgroup may use, as set
// by "docker run --cpus". It is infinite if there is no limit.
func cgroupQuota(root fs.FS) float64 {
	cores := math.Inf(1)
	for dir := range cgroups(root, "cpu") {
		// Version 2 has both numbers in one file. No limit is "max" there, and -1 in version 1.
		text := cgroupFile(root, dir, "cpu.cfs_quota_us")
		switch text {
		case "-1":
			continue
		case "":
			text = cgroupFile(root, dir, "cpu.max")
		default:
			text += " " + cgroupFile(root, dir, "cpu.cfs_period_us")
		}
		var quota, period float64
		if _, err := fmt.Sscan(text, &quota, &period); err == nil {
			cores = min(cores, quota/period)
		}
	}
	return cores
}

// OverQuota reports whether this many ranks outnumber the cores' worth of time that
// their cgroup may use.
func OverQuota(ranks int) bool { return float64(ranks) > ownQuota() }
