package shortagetest

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Exhaust leaves the process this many free descriptors, until release is called
// or the test ends.
func Exhaust(t testing.TB, free int) (release func()) {
	t.Helper()
	var before unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &before))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 256, Max: before.Max}))

	var held []int
	for {
		fd, err := unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			require.ErrorIs(t, err, unix.EMFILE)
			break
		}
		held = append(held, fd)
	}
	closeAll(held[:free])
	release = sync.OnceFunc(func() {
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &before) // which is within the hard limit
		closeAll(held[free:])
	})
	t.Cleanup(release)
	return release
}

func closeAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}
