package bench

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapWord maps the first word of a file.
func mapWord(path string) (_ *atomic.Int64, unmap func() error, _ error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("ranks 0 and 1 must share a host and a temporary directory: %w", err)
	}
	defer file.Close()
	page, err := unix.Mmap(int(file.Fd()), 0, word, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, os.NewSyscallError("mmap", err)
	}
	// A mapping begins a page, so the word is aligned.
	return (*atomic.Int64)(unsafe.Pointer(&page[0])), func() error { return unix.Munmap(page) }, nil
}

// currentCore returns the core that runs this thread, or 0 if the kernel will not say.
func currentCore() int {
	var core uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	return int(core)
}

// confine keeps this thread to the wanted ones among its cores, if there are any.
func confine(wanted func(core int) bool) (release func() error, _ error) {
	var allowed, chosen unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	for core := range 8 * int(unsafe.Sizeof(allowed)) {
		if allowed.IsSet(core) && wanted(core) {
			chosen.Set(core)
		}
	}
	if chosen.Count() == 0 {
		chosen = allowed
	}
	set := func(cores *unix.CPUSet) error {
		return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, cores))
	}
	return func() error { return set(&allowed) }, set(&chosen)
}

// yield lets another goroutine, or another process, have the core.
func yield() {
	runtime.Gosched()
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // it cannot fail
}
