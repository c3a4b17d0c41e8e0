package alarm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/alarm"
)

func TestItFiresOnceForEachSet(t *testing.T) {
	defer goleak.VerifyNone(t)
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(fd)
	fired := make(chan struct{}, 100)
	a, err := alarm.New(fd, func() { fired <- struct{}{} })
	require.NoError(t, err)

	a.Set()
	a.Clear()
	_, err = unix.Write(fd, []byte{1, 0, 0, 0, 0, 0, 0, 1})
	require.NoError(t, err)
	for range 3 { // the descriptor stays ready
		a.Set()
		<-fired
	}
	a.Close()
	require.Empty(t, fired)
}

// watchers returns how many of this process's epoll sets hold a descriptor.
func watchers(t *testing.T, fd int) (sets int) {
	files, err := filepath.Glob("/proc/self/fdinfo/*")
	require.NoError(t, err)
	entry := regexp.MustCompile(fmt.Sprintf(`(?m)^tfd: +%d `, fd))
	for _, file := range files {
		info, _ := os.ReadFile(file) // the directory's own descriptor has gone
		if entry.Match(info) {
			sets++
		}
	}
	return sets
}

func TestSteadyPollingTakesTheDescriptorOutUntilTheNextSet(t *testing.T) {
	fd, err := unix.Eventfd(1, unix.EFD_CLOEXEC) // which is ready
	require.NoError(t, err)
	defer unix.Close(fd)
	fired := make(chan struct{}, 100)
	a, err := alarm.New(fd, func() { fired <- struct{}{} })
	require.NoError(t, err)
	defer a.Close()

	for range 3 {
		for range 10 { // a rank that sleeps often keeps it in
			a.Set()
			<-fired
			for range 1000 {
				a.NotePoll()
			}
			require.Equal(t, 1, watchers(t, fd))
		}
		require.Eventually(t, func() bool {
			for range 1 << 20 {
				a.NotePoll()
			}
			return watchers(t, fd) == 0
		}, time.Minute, time.Millisecond)
		a.Clear()
	}
}

func TestABadDescriptorIsRefused(t *testing.T) {
	_, err := alarm.New(-1, func() {})
	require.ErrorIs(t, err, unix.EBADF)
}
