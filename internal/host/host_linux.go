package host

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// kernelID names the running kernel and the network namespace. Containers on
// one kernel cannot reach each other's abstract sockets, through which shared
// memory is passed, so they count as different hosts.
func kernelID() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return " " + strings.TrimSpace(string(boot)) + " " + namespace
}

// Yield offers this thread's core to another process.
func Yield() {
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
}

// Memory returns the most bytes that one allocation could hope to use.
func Memory() int {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return assumedMemory
	}
	return int(info.Totalram+info.Totalswap) * int(info.Unit)
}
