package alarm_test

import (
	"testing"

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

func TestABadDescriptorIsRefused(t *testing.T) {
	_, err := alarm.New(-1, func() {})
	require.ErrorIs(t, err, unix.EBADF)
}
