// Package shortage waits out a lack of file descriptors or of kernel memory, and
// names the limit if the lack lasts. Such an error says nothing about a peer.
package shortage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// retryPause separates attempts.
const retryPause = 20 * time.Millisecond

// limitOf describes the limit that err has met, or returns "" if it has met none.
func limitOf(err error) string {
	switch {
	case errors.Is(err, syscall.EMFILE):
		return "this process has no free file descriptor (ulimit -n)"
	case errors.Is(err, syscall.ETOOMANYREFS):
		return "this user has too many file descriptors in transit between processes (ulimit -n)"
	case errors.Is(err, syscall.ENFILE):
		return "this host has no free file descriptor (sysctl fs.file-max)"
	case errors.Is(err, syscall.ENOBUFS), errors.Is(err, syscall.ENOMEM):
		return "the kernel refuses this process memory (ulimit -v, sysctl vm.max_map_count, or the host's memory)"
	}
	return ""
}

// Is reports whether err comes from a shortage.
func Is(err error) bool { return limitOf(err) != "" }

// Explain adds the limit to an error that comes from a shortage, and returns any
// other as it is.
func Explain(err error) error {
	if !Is(err) {
		return err
	}
	return fmt.Errorf("%s: %w", limitOf(err), err)
}

// GaveUp returns the error for a shortage that has outlasted its timeout.
func GaveUp(timeout time.Duration, err error) error {
	return fmt.Errorf("gave up after %v: %w", timeout, Explain(err))
}

// Check returns an error if the process cannot open a descriptor now. It finds the
// cause of a failed call that hides a shortage, as a DNS lookup does.
func Check() error {
	f, err := os.Open(os.DevNull)
	if err == nil {
		f.Close()
	}
	if Is(err) {
		return err
	}
	return nil
}

// Retry calls try again while it fails from a shortage, for up to timeout.
func Retry(ctx context.Context, timeout time.Duration, try func() error) error {
	deadline := time.Now().Add(timeout)
	for {
		err := try()
		if !Is(err) {
			return err
		}
		if time.Now().After(deadline) {
			return GaveUp(timeout, err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), Explain(err))
		case <-time.After(retryPause):
		}
	}
}
