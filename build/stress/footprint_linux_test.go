package stress

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// footprint returns this process's id, and the files of /dev/shm that it has
// mapped or open. Other programs use that directory too, so it cannot simply be
// compared before and after.
func footprint(t require.TestingT) string {
	held, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, path := range descriptors {
		if target, err := os.Readlink(path); err == nil { // it may have closed since
			held = fmt.Appendln(held, target)
		}
	}
	return fmt.Sprint(os.Getpid(), " ", strings.Join(sharedFile.FindAllString(string(held), -1), " "))
}

var sharedFile = regexp.MustCompile(`/dev/shm/\S+`)

// requireGone checks that nothing remains of a footprint: the process, its files,
// or any System V segment that it made.
func requireGone(t *testing.T, footprint []string) {
	t.Helper()
	pid := footprint[0]
	require.NoDirExists(t, "/proc/"+pid)
	for _, path := range footprint[1:] {
		require.NoFileExists(t, path)
	}
	segments, err := os.ReadFile("/proc/sysvipc/shm")
	if os.IsNotExist(err) {
		return // the kernel has no such segments
	}
	require.NoError(t, err)
	const creator = 4 // the column
	for line := range strings.Lines(string(segments)) {
		require.NotEqual(t, pid, strings.Fields(line)[creator], "a System V segment remains: %s", line)
	}
}
