package host

import "golang.org/x/sys/unix"

// Memory returns the most bytes that one allocation could hope to use.
func Memory() int {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return assumedMemory
	}
	return int(info.Totalram+info.Totalswap) * int(info.Unit)
}
