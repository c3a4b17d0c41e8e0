package fallback_test

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// watchForLeaks returns a function that fails the test if the process has
// gained a goroutine or, on Linux, a descriptor or a shared mapping.
func watchForLeaks(t *testing.T) (check func()) {
	// The runtime opens its poller's descriptors with the first socket.
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, l.Close())

	goroutines, before := goleak.IgnoreCurrent(), resources(t)
	return func() {
		t.Helper()
		require.ElementsMatch(t, before, resources(t))
		goleak.VerifyNone(t, goroutines)
	}
}

// resources lists the process's descriptors and shared mappings.
func resources(t *testing.T) (all []string) {
	if runtime.GOOS != "linux" {
		return nil
	}
	fds, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, fd := range fds {
		if target, err := os.Readlink(fd); err == nil { // the listing's own is gone
			all = append(all, target)
		}
	}
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	for line := range strings.Lines(string(maps)) {
		if permissions := strings.Fields(line)[1]; strings.HasSuffix(permissions, "s") {
			all = append(all, line)
		}
	}
	return all
}
