package host

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// The Go runtime reserves address space in arenas of this size.
	arenaSize = 64 << 20
	// headroom is left for its stacks and small objects.
	headroom = 16 << 20
)

// ownCgroupLimits is read once, since that takes several files.
var ownCgroupLimits = sync.OnceValue(func() memoryLimits { return cgroupMemoryLimits(os.DirFS("/")) })

// CheckMemory returns an [ErrExhausted] if this process could never fill size bytes,
// on this host or in its cgroup. What is in use does not count, as the kernel may be
// able to reclaim it.
func CheckMemory(size int) error {
	if size <= maxUnchecked {
		return nil
	}
	ram, swap := uint64(assumedMemory), uint64(0)
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		ram, swap = info.Totalram*uint64(info.Unit), info.Totalswap*uint64(info.Unit)
	}
	if uint64(size) > ram+swap {
		return exhausted(size, "the host's memory and swap", ram+swap)
	}
	if uint64(size) <= ownCgroupLimits().allowed(ram, swap) {
		return nil
	}
	// The limit may have been raised since.
	if allowed := cgroupMemoryLimits(os.DirFS("/")).allowed(ram, swap); uint64(size) > allowed {
		return exhausted(size, "the cgroup's memory limit", allowed)
	}
	return nil
}

// CheckFileSize returns an [ErrExhausted] if a file may not have size bytes. That holds
// for shared memory too, and the kernel answers an attempt with SIGXFSZ.
func CheckFileSize(size int) error {
	if limit := softLimit(unix.RLIMIT_FSIZE); uint64(size) > limit {
		return exhausted(size, "the limit on file size (ulimit -f)", limit)
	}
	return nil
}

func softLimit(resource int) uint64 {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(resource, &limit) // it fails only for an unknown resource
	return limit.Cur
}

// withOverhead adds to a size the runtime's records of it, and headroom.
func withOverhead(size int) int { return size + size/256 + headroom }

// checkAddressSpace reports whether size bytes can be mapped, with an arena to spare.
func checkAddressSpace(size int) error {
	reserved, err := reserve(size)
	if err != nil {
		return err
	}
	return unix.Munmap(reserved)
}

// checkPrivateMapping reports whether the heap can grow by size bytes. It takes the
// runtime's own two steps, so the kernel applies every limit that it would then. No
// page is touched.
func checkPrivateMapping(size int) error {
	reserved, err := reserve(size)
	if err != nil {
		return err
	}
	refusal := unix.Mprotect(reserved[:withOverhead(size)], unix.PROT_READ|unix.PROT_WRITE)
	_ = unix.Munmap(reserved) // it fails only for what is not a mapping
	if refusal == nil {
		return nil
	}
	if limit := softLimit(unix.RLIMIT_DATA); limit != unix.RLIM_INFINITY {
		return exhausted(size, "the limit on the data segment (ulimit -d)", limit)
	}
	return fmt.Errorf("%w: the kernel will not commit %d bytes (vm.overcommit_memory): %w", ErrExhausted, size, refusal)
}

// reserve maps, with no access, the address space that the runtime would need for size
// bytes. The caller unmaps it.
func reserve(size int) ([]byte, error) {
	reserved, err := unix.Mmap(-1, 0, withOverhead(size)+arenaSize, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		return reserved, nil
	}
	if limit := softLimit(unix.RLIMIT_AS); limit != unix.RLIM_INFINITY {
		return nil, exhausted(size, "the limit on address space (ulimit -v)", limit)
	}
	return nil, fmt.Errorf("%w: the kernel will not map %d bytes (vm.max_map_count): %w", ErrExhausted, size, err)
}
