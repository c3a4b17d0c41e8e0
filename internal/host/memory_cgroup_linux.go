package host

import (
	"io/fs"
	"math"
	"strconv"
)

// memoryLimits are a cgroup's, in bytes. Version 1 has no limit on swap alone, and
// version 2 none on both.
type memoryLimits struct{ ram, swap, both uint64 }

// allowed returns how much the cgroup may use on a host with this much.
func (l memoryLimits) allowed(ram, swap uint64) uint64 {
	return min(min(l.ram, ram)+min(l.swap, swap), l.both)
}

// cgroupMemoryLimits returns the least limits of this process's cgroup and its ancestors.
func cgroupMemoryLimits(root fs.FS) memoryLimits {
	limits := memoryLimits{math.MaxUint64, math.MaxUint64, math.MaxUint64}
	for _, dir := range cgroups(root, "memory") {
		for name, least := range map[string]*uint64{
			"memory.max": &limits.ram, "memory.swap.max": &limits.swap,
			"memory.limit_in_bytes": &limits.ram, "memory.memsw.limit_in_bytes": &limits.both,
		} {
			if limit, err := strconv.ParseUint(cgroupFile(root, dir, name), 10, 64); err == nil { // "max" is no number
				*least = min(*least, limit)
			}
		}
	}
	return limits
}
