package host

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// memoryLimits are a cgroup's, in bytes. Version 1 has no limit on swap alone, and
// version 2 none on both.
type memoryLimits struct{ ram, swap, both uint64 }

// allowed returns how much the cgroup may use on a host with this much.
func (l memoryLimits) allowed(ram, swap uint64) uint64 {
	return min(min(l.ram, ram)+min(l.swap, swap), l.both)
}

// cgroupMemoryLimits returns the least limits of this process's cgroup and its
// ancestors. A container sees its own cgroup as the root, and perhaps none below.
func cgroupMemoryLimits(root fs.FS) memoryLimits {
	limits := memoryLimits{math.MaxUint64, math.MaxUint64, math.MaxUint64}
	list, _ := fs.ReadFile(root, "proc/self/cgroup") // without it no limit is known
	for line := range strings.Lines(string(list)) {
		// As in "4:memory:/slurm/job_7", or in version 2, "0::/slurm/job_7".
		switch f := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(f) < 3:
		case f[1] == "":
			limits.ram = min(limits.ram, leastLimit(root, "sys/fs/cgroup", f[2], "memory.max"))
			limits.swap = leastLimit(root, "sys/fs/cgroup", f[2], "memory.swap.max")
		case slices.Contains(strings.Split(f[1], ","), "memory"):
			limits.ram = min(limits.ram, leastLimit(root, "sys/fs/cgroup/memory", f[2], "memory.limit_in_bytes"))
			limits.both = leastLimit(root, "sys/fs/cgroup/memory", f[2], "memory.memsw.limit_in_bytes")
		}
	}
	return limits
}

// leastLimit returns the least number in the named file of a cgroup and its ancestors.
func leastLimit(root fs.FS, mount, cgroup, file string) uint64 {
	least := uint64(math.MaxUint64)
	for dir := path.Join("/", cgroup); ; dir = path.Dir(dir) {
		text, _ := fs.ReadFile(root, path.Join(mount, dir, file)) // one that is missing, like "max", is no number
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			least = min(least, limit)
		}
		if dir == "/" {
			return least
		}
	}
}
