package host

// What a rank asks of the kernel's scheduler.

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Yields reports whether Yield does anything on this system.
const Yields = true

// Yield offers this thread's core to another process.
func Yield() {
	_, _, _ = syscall.RawSyscall6(unix.SYS_SCHED_YIELD, 0, 0, 0, 0, 0, 0)
}

// Move puts this thread on another of the cores that it may use, if there is one,
// and leaves it free to use them all.
func Move() {
	migrate(func(cores unix.CPUSet) unix.CPUSet {
		if current := Core(); current != NoCore {
			cores.Clear(current)
		}
		return cores
	})
}

// Core returns the number of the core that this thread is on, or [NoCore] if that is not known.
func Core() int {
	var core uint32
	// The pointer becomes a uintptr within the call, as package unsafe requires.
	if _, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0); errno != 0 {
		return NoCore
	}
	return int(core)
}

// ReturnTo puts this thread on a core that [Core] has named, if it is elsewhere and may use that
// one. It leaves the thread free to use the others.
func ReturnTo(core int) {
	if core == NoCore || core == Core() {
		return
	}
	migrate(func(allowed unix.CPUSet) (one unix.CPUSet) {
		if allowed.IsSet(core) {
			one.Set(core)
		}
		return one
	})
}

// NthAllowedCore is [NthCore] of the cores that this thread may use, or [NoCore] if those are not known.
func NthAllowedCore(n int) int {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return NoCore
	}
	return NthCore(&allowed, n)
}

// migrate moves this thread to one of the cores that choose picks from the allowed ones.
// It binds the thread to those, which has the kernel move it, and then unbinds it.
func migrate(choose func(allowed unix.CPUSet) unix.CPUSet) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	chosen := choose(allowed)
	if unix.SchedSetaffinity(0, &chosen) == nil { // it refuses an empty set
		_ = unix.SchedSetaffinity(0, &allowed) // that was allowed a moment ago
	}
}

// NthCore returns the nth core of a set that is not empty, counting from zero, modulo
// the size of the set.
func NthCore(set *unix.CPUSet, n int) int {
	core := -1
	for range n%set.Count() + 1 {
		core++
		for !set.IsSet(core) {
			core++
		}
	}
	return core
}

// CoreToSpare reports whether no more threads want to run now than this process has
// cores. If two threads then share a core, another core is idle.
func CoreToSpare() bool {
	n := Runnable()
	return n > 0 && n <= runtime.NumCPU()
}

// Runnable returns how many of the host's threads want to run now, or 0 if that is not known. A
// blocking call may not allocate, so this makes its own system calls, where package os would allocate.
func Runnable() int {
	const path = "/proc/loadavg\x00"
	here := unix.AT_FDCWD
	fd, _, errno := unix.Syscall(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(unsafe.StringData(path))), unix.O_RDONLY|unix.O_CLOEXEC)
	if errno != 0 {
		return 0
	}
	defer unix.Close(int(fd))
	var buf [128]byte
	n, _ := unix.Read(int(fd), buf[:])
	// As in "0.20 0.18 0.12 1/80 11206", where one of 80 threads wants to run.
	before, _, _ := bytes.Cut(buf[:max(n, 0)], []byte("/"))
	running, _ := strconv.Atoi(string(before[bytes.LastIndexByte(before, ' ')+1:]))
	return running
}

// SetTimeSlice asks the kernel to give each of this process's threads a time slice of
// d, and returns the slice that they had. Their share of the CPU stays the same, and new
// threads inherit the setting. Linux allows this from 6.12 on, with no privilege. On an older
// kernel, or under another scheduling policy, nothing changes and the result is zero.
func SetTimeSlice(d time.Duration) (old time.Duration) {
	threads, _ := os.ReadDir("/proc/self/task") // without it the slices stay as they are
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		attr, err := unix.SchedGetAttr(id, 0)
		if err != nil || attr.Policy != unix.SCHED_NORMAL || attr.Runtime == 0 {
			continue
		}
		was := time.Duration(attr.Runtime)
		attr.Runtime = uint64(d)
		if unix.SchedSetAttr(id, attr, 0) == nil {
			old = max(old, was)
		}
	}
	return old
}
