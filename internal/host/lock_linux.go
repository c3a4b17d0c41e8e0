package host

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// initialUserNamespace is how /proc names the first user namespace, whose inode is fixed.
const initialUserNamespace = "user:[4026531837]"

// LockLimit returns how many bytes this process may lock in memory, or register with an
// adapter, and whether there is any such limit.
func LockLimit() (bytes int, limited bool) {
	limit := softLimit(unix.RLIMIT_MEMLOCK)
	if limit > math.MaxInt || mayLockAnything() {
		return 0, false
	}
	return int(limit), true
}

// mayLockAnything reports whether the process has CAP_IPC_LOCK, which containers with an adapter
// are often given in place of a higher limit. It counts only in the first user namespace.
func mayLockAnything() bool {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return false
	}
	namespace, _ := os.Readlink("/proc/self/ns/user") // without /proc, the limit is taken to hold
	return sets[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0 && namespace == initialUserNamespace
}
