//go:build !windows

package network

import "syscall"

// What a socket says when the peer's process has closed its end.
const errRefused, errReset, errBrokenPipe = syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE
