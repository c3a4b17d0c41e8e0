package host

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"sync"
)

// quota is the cgroupQuota of this process.
var quota = sync.OnceValue(func() float64 { return cgroupQuota(os.DirFS("/")) })

// cgroupQuota returns how many cores' worth of time the process's cgroup may use, as set
// by "docker run --cpus". It is infinite if there is no limit.
func cgroupQuota(root fs.FS) float64 {
	cores := math.Inf(1)
	for _, dir := range cgroups(root, "cpu") {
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
		var allowed, period float64
		if _, err := fmt.Sscan(text, &allowed, &period); err == nil {
			cores = min(cores, allowed/period)
		}
	}
	return cores
}
