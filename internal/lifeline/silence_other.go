//go:build !linux

package lifeline

import (
	"errors"
	"syscall"
	"time"
)

func limitSilence(syscall.RawConn, time.Duration) error { return errors.ErrUnsupported }
