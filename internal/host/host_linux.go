package host

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// networkID names the running kernel and the network namespace. Containers on
// one kernel cannot reach each other's abstract sockets, through which shared
// memory is passed, so they count as different hosts.
func networkID() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return strings.TrimSpace(strings.TrimSpace(string(boot)) + " " + namespace)
}

// launcherCores returns how many cores the launcher may run on, or zero. That is
// the nearest ancestor outside this process group: a launcher starts ranks in
// a group other than its own, and a wrapper script stays in its rank's.
func launcherCores() int {
	group := unix.Getpgrp()
	for pid := os.Getppid(); pid > 0; {
		parent, itsGroup := ancestry(pid)
		if itsGroup != group {
			var cores unix.CPUSet
			_ = unix.SchedGetaffinity(pid, &cores) // which leaves the set empty if it fails
			return cores.Count()
		}
		pid = parent
	}
	return 0
}

// ancestry returns a process's parent and group, or zeros if it is hidden.
func ancestry(pid int) (parent, group int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// They follow the command's name, which may hold any character, and the state.
	var state string
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &group)
	return parent, group
}

// Yields reports whether Yield does anything on this system.
const Yields = true

// Yield offers this thread's core to another process.
func Yield() {
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
}

// Move puts this thread on another of the cores that it may use, if there is one,
// and leaves it free to use them all.
func Move() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var (
		allowed unix.CPUSet
		core    uint32
	)
	// The pointer becomes a uintptr within the call, as package unsafe requires.
	_, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	if errno != 0 || unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	others := allowed
	if others.Clear(int(core)); unix.SchedSetaffinity(0, &others) == nil { // which refuses an empty set
		_ = unix.SchedSetaffinity(0, &allowed) // it was allowed a moment ago
	}
}

// MoveTo puts this thread on the nth of the cores that it may use, counting round, and
// leaves it free to use them all.
func MoveTo(n int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, one unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	n %= allowed.Count()
	for core := 0; one.Count() == 0; core++ {
		switch {
		case !allowed.IsSet(core):
		case n == 0:
			one.Set(core)
		default:
			n--
		}
	}
	if unix.SchedSetaffinity(0, &one) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it was allowed a moment ago
	}
}

// CoreToSpare reports whether no more threads want to run now than this process has
// cores. If two of them then share one, another is idle. Waiters call it, so it
// allocates nothing, which package os would.
func CoreToSpare() bool {
	const path = "/proc/loadavg\x00"
	here := unix.AT_FDCWD
	fd, _, errno := unix.Syscall(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(unsafe.StringData(path))), unix.O_RDONLY|unix.O_CLOEXEC)
	if errno != 0 {
		return false
	}
	defer unix.Close(int(fd))
	var buf [128]byte
	n, _ := unix.Read(int(fd), buf[:])
	// As in "0.20 0.18 0.12 1/80 11206", where one of 80 threads wants to run.
	before, _, _ := bytes.Cut(buf[:max(n, 0)], []byte("/"))
	running, err := strconv.Atoi(string(before[bytes.LastIndexByte(before, ' ')+1:]))
	return err == nil && running <= runtime.NumCPU()
}
