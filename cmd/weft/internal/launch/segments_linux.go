package launch

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// removeLeakedSegments removes the System V segments that a dead rank made and that nobody
// can be using, since they have no key and nobody has them attached. UCX marks its
// segments for removal just after making them, so a rank that dies in between leaks one.
func removeLeakedSegments(pid int) {
	table, _ := os.ReadFile("/proc/sysvipc/shm") // a kernel may have none
	for line := range strings.Lines(string(table)) {
		var key, id, mode, size, creator, lastUser, attached int
		_, err := fmt.Sscanf(line, "%d %d %o %d %d %d %d", &key, &id, &mode, &size, &creator, &lastUser, &attached)
		if err == nil && creator == pid && key == unix.IPC_PRIVATE && attached == 0 {
			_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) // it may have gone meanwhile
		}
	}
}
