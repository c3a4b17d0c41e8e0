//go:build ugni && linux && cgo

package gni

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestMailboxesUseHugePagesIfThereAreAny(t *testing.T) {
	if os.Getenv("WEFTTEST_UGNI_COOKIE") == "" {
		t.Skip("the test needs the model of build/models/ugni")
	}
	const size = 4096
	sizeHere := size
	if page, err := mapHugePages(1); err == nil {
		require.NoError(t, unix.Munmap(page))
		sizeHere = hugePageSize
	}
	defer func(flags int) { hugePageFlags = flags }(hugePageFlags)
	for _, c := range []struct {
		name        string
		flags, want int
	}{
		{"this host", hugePageFlags, sizeHere},
		{"small pages standing in for huge ones", 0, hugePageSize},
		{"a size that no host has", unix.MAP_HUGETLB | 13<<unix.MAP_HUGE_SHIFT, size},
	} {
		hugePageFlags = c.flags
		d, err := Open(MailboxConfig{Credits: 1, MessageSize: 1})
		require.NoError(t, err)
		m, err := d.AllocMailboxes(size)
		require.NoError(t, err)
		require.Equal(t, c.want, len(m.Bytes), c.name)
		require.NoError(t, d.Close())
	}
}
