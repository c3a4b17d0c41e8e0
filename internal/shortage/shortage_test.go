package shortage_test

import (
	"context"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/shortage"
)

func TestRetry(t *testing.T) {
	for errno, limit := range map[syscall.Errno]string{
		syscall.EMFILE: "ulimit -n", syscall.ETOOMANYREFS: "ulimit -n", syscall.ENFILE: "fs.file-max",
		syscall.ENOBUFS: "memory", syscall.ENOMEM: "ulimit -v",
	} {
		short := os.NewSyscallError("socket", errno)
		results := []error{short, short, io.EOF}
		assert.Equal(t, io.EOF, shortage.Retry(t.Context(), time.Minute, func() (err error) {
			err, results = results[0], results[1:]
			return err
		}))

		always := func() error { return short }
		err := shortage.Retry(t.Context(), time.Millisecond, always)
		assert.ErrorIs(t, err, errno)
		assert.ErrorContains(t, err, limit)

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, shortage.Retry(ended, time.Minute, always), context.Canceled)
	}
}
