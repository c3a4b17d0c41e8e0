//go:build unix

package bootstrap

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestUnrelatedDescriptorIsLeftAlone(t *testing.T) {
	file, err := unix.Open(filepath.Join(t.TempDir(), "data"), os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	defer unix.Close(pair[1])
	unix.CloseOnExec(pair[0]) // as is any socket that the process made itself

	for fd, want := range map[int]string{file: "not a stream socket", pair[0]: "no such descriptor"} {
		_, err := inheritedSocket(fd)
		assert.ErrorContains(t, err, want)
		assert.NoError(t, unix.Close(fd), "it is still open")
	}
}
