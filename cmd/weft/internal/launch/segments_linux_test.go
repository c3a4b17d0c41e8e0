package launch

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOnlyAbandonedSegmentsAreSwept(t *testing.T) {
	create := func() int {
		id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 1, unix.IPC_CREAT|0o600)
		require.NoError(t, err)
		t.Cleanup(func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) })
		return id
	}
	exists := func(id int) bool {
		_, err := unix.SysvShmCtl(id, unix.IPC_STAT, new(unix.SysvShmDesc))
		return err == nil
	}
	abandoned, used := create(), create()
	memory, err := unix.SysvShmAttach(used, 0, 0)
	require.NoError(t, err)

	removeLeakedSegments(-1)
	assert.True(t, exists(abandoned))
	removeLeakedSegments(os.Getpid())
	require.NoError(t, unix.SysvShmDetach(memory))
	assert.Equal(t, [2]bool{false, true}, [2]bool{exists(abandoned), exists(used)})
}
