package host

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"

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

// launcherCores is the countLauncherCores of this process.
var launcherCores = sync.OnceValue(countLauncherCores)

// countLauncherCores returns how many cores the launcher may run on, or zero. That is
// the nearest ancestor outside this process group: a launcher starts ranks in
// a group other than its own, and a wrapper script stays in its rank's.
func countLauncherCores() int {
	group := unix.Getpgrp()
	for pid := os.Getppid(); pid > 0; {
		parent, itsGroup := parentAndGroup(pid)
		if itsGroup != group {
			var cores unix.CPUSet
			_ = unix.SchedGetaffinity(pid, &cores) // which leaves the set empty if it fails
			return cores.Count()
		}
		pid = parent
	}
	return 0
}

// parentAndGroup returns a process's parent and group, or zeros if it is hidden.
func parentAndGroup(pid int) (parent, group int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// They follow the command's name, which may hold any character, and the state.
	var state string
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &group)
	return parent, group
}
